package io.farpool.model;

/** The client or the handle was closed, or the calling thread was interrupted. */
public final class ClosedException extends FarPoolException {
  private static final long serialVersionUID = 1;

  public ClosedException(String message) {
    super(ErrorCode.CLOSED, message);
  }
}
