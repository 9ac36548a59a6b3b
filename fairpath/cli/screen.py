def screen() -> None:
    raise NotImplementedError
