package io.farpool.model;

/** The name is in use. */
public final class NameTakenException extends FarPoolException {
  private static final long serialVersionUID = 1;

  public NameTakenException(String message) {
    super(ErrorCode.NAME_TAKEN, message);
  }
}
