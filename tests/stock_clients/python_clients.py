"""Moves the files of /given to /moved with one Python package. Arguments: PACKAGE URL

Each file is listed, read whole and in part, written in two halves, renamed and deleted.
"""

import sys
from contextlib import contextmanager
from urllib.parse import urlsplit


def with_hdfs_native(url):
    from hdfs_native import Client

    client = Client(url)
    client.mkdirs("/moved")
    for status in list(client.list_status("/given")):
        with client.read(status.path) as file:
            content = file.read()
            half = len(content) // 2
            assert status.length == len(content)
            assert file.read_range(half, len(content) - half) == content[half:]
        with client.create("/partial") as file:
            file.write(content[:half])
        with client.append("/partial") as file:
            file.write(content[half:])
        client.rename("/partial", status.path.replace("/given", "/moved"))
    assert client.delete("/given", recursive=True)
    with raises(FileNotFoundError):
        client.get_file_info("/given")


def with_hdfs(url):
    from hdfs import HdfsError, InsecureClient

    client = InsecureClient(url)
    client.makedirs("/moved")
    for name, status in client.list("/given", status=True):
        with client.read(f"/given/{name}") as file:
            content = file.read()
        half = len(content) // 2
        assert status["length"] == len(content)
        with client.read(f"/given/{name}", offset=half) as file:
            assert file.read() == content[half:]
        client.write("/partial", content[:half])
        # With no data, this streams a chunked body.
        with client.write("/partial", append=True) as file:
            file.write(content[half:])
        client.rename("/partial", f"/moved/{name}")
    assert client.content("/moved")["length"] == client.content("/given")["length"]
    assert client.delete("/given", recursive=True)
    assert client.status("/given", strict=False) is None
    with raises(HdfsError):
        client.list("/given")


def with_fsspec(url):
    import fsspec

    address = urlsplit(url)
    fs = fsspec.filesystem("webhdfs", host=address.hostname, port=address.port)
    fs.mkdir("/moved")
    for info in fs.ls("/given", detail=True):
        with fs.open(info["name"], "rb") as file:
            content = file.read()
            half = file.seek(len(content) // 2)
            assert info["size"] == len(content)
            assert file.read() == content[half:]
        # It sends each full buffer as an append. Its own "ab" mode fails before sending anything.
        with fs.open("/partial", "wb", block_size=1 << 20) as file:
            file.write(content[:half])
            file.write(content[half:])
        fs.mv("/partial", info["name"].replace("/given", "/moved"))
    fs.rm("/given", recursive=True)
    with raises(FileNotFoundError):
        fs.info("/given")


@contextmanager
def raises(kind):
    try:
        yield
    except kind:
        return
    raise AssertionError(f"no {kind.__name__}")


package, url = sys.argv[1:]
{"hdfs-native": with_hdfs_native, "hdfs": with_hdfs, "fsspec": with_fsspec}[package](url)
