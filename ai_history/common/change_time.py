"""Read the time of a file's last metadata change, such as a rename."""

import os
import sys

WINDOWS_EPOCH_TICKS = 116_444_736_000_000_000  # from 1601 to 1970, in units of 100 ns
FILE_SHARE_ALL, OPEN_EXISTING, FILE_FLAG_BACKUP_SEMANTICS, FILE_BASIC_INFO = 7, 3, 0x02000000, 0


def read_change_time_ns(path: str) -> int:
    """Return the POSIX ctime of `path`. On Windows, `st_ctime` is the creation time instead."""
    if sys.platform == "win32":
        import ctypes

        kernel32 = ctypes.WinDLL("kernel32", use_last_error=True)
        kernel32.CreateFileW.restype = ctypes.c_void_p
        flags = FILE_FLAG_BACKUP_SEMANTICS  # required for a directory
        handle = ctypes.c_void_p(kernel32.CreateFileW(path, 0, FILE_SHARE_ALL, None, OPEN_EXISTING, flags, None))
        fields = (ctypes.c_int64 * 5)()  # creation, access, write and change times; attributes
        is_read = kernel32.GetFileInformationByHandleEx(handle, FILE_BASIC_INFO, fields, ctypes.sizeof(fields))
        error_code = ctypes.get_last_error()
        kernel32.CloseHandle(handle)
        if not is_read:
            raise ctypes.WinError(error_code)
        return int(max(fields[2], fields[3]) - WINDOWS_EPOCH_TICKS) * 100  # FAT has no change time
    return os.stat(path).st_ctime_ns
