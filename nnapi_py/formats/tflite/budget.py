"""A damaged size or count must not cost more time or memory than the file's own size does."""


class TooLarge(Exception):
    """The import would pass its budget."""


class Budget:
    def __init__(self, file_size: int) -> None:
        self._byte_limit = 2**26 + 64 * file_size
        self._operation_limit = 20_000 + file_size // 16
        self.renew()

    def renew(self) -> None:
        self._bytes = self._operations = 0

    def spend(self, size: int = 0, operations: int = 0) -> None:
        self._bytes += size
        self._operations += operations
        if self._bytes > self._byte_limit:
            raise TooLarge(f"more than {self._byte_limit} bytes of constants")
        if self._operations > self._operation_limit:
            raise TooLarge(f"more than {self._operation_limit} operations")
