package io.farpool.model;

/** A call made no progress until its deadline. A longer write may be partly applied. */
public final class TimedOutException extends FarPoolException {
  private static final long serialVersionUID = 1;

  public TimedOutException(String message) {
    super(ErrorCode.TIMED_OUT, message);
  }
}
