def bargain() -> None:
    raise NotImplementedError
