import io

import pytest

from sentibank.errors import UsageError
from sentibank.lake.lake import Lake
from sentibank.storage import open_file, open_store, read_bytes, s3
from sentibank.text import open_text


def put(store, key, content):
    with store.publish(key) as stream:
        stream.write(content)


def test_files_are_listed_in_key_order_and_read_back(location):
    store = open_store(location)
    for key in ("t/b", "t/a/z", "t/a b", "t2/c"):
        put(store, key, key.encode())
    assert [entry.key for entry in store.walk("t")] == ["t/a b", "t/a/z", "t/b"]
    assert read_bytes(f"{location}/t/a b") == b"t/a b"
    with open_file(f"{location}/t/a/z") as stream:
        stream.seek(2)
        assert stream.read() == b"a/z"
    store.delete("t/b")
    store.delete("t/b")
    assert store.stat("t/b") is None
    with pytest.raises(FileNotFoundError):
        store.read("t/b")


def test_a_write_that_fails_or_is_fenced_leaves_the_old_file(location):
    def refuse():
        raise PermissionError

    store = open_store(location)
    put(store, "t/a", b"old")
    with pytest.raises(KeyError), store.publish("t/a") as stream:
        stream.write(b"half")
        raise KeyError
    with pytest.raises(PermissionError), store.publish("t/a", refuse) as stream:
        stream.write(b"new")
    assert [(entry.key, store.read(entry.key)) for entry in store.walk()] == [("t/a", b"old")]


def test_swap_writes_only_over_what_was_expected(location):
    store = open_store(location)
    assert store.swap("lease", None, b"one")
    assert not store.swap("lease", None, b"two")
    assert not store.swap("lease", b"other", b"two")
    assert store.swap("lease", b"one", b"three")
    assert store.read("lease") == b"three"


def test_a_listing_goes_past_one_page(bucket):
    store = open_store(bucket)
    for number in range(1005):
        put(store, f"t/{number}", b"")
    assert len(list(store.walk("t"))) == 1005


def test_a_folder_that_links_to_itself_is_walked_once(tmp_path):
    (tmp_path / "a").write_text("")
    (tmp_path / "loop").symlink_to(tmp_path)
    assert [entry.key for entry in open_store(str(tmp_path)).walk()] == ["a"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("text", ["url\né.jpg\n", "url\n" + "a.jpg\n" * 60_000 + "é€.jpg"], ids=["early", "late"])
def test_text_is_decoded_wherever_its_first_accent_stands(text, encoding):
    assert open_text(io.BytesIO(text.encode(encoding))).read() == text


def test_a_wrong_aws_setting_is_not_taken_for_a_damaged_lake(monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", "127.0.0.1:9")
    monkeypatch.setattr(s3, "_client", s3._client.__wrapped__)
    with pytest.raises(UsageError, match="AWS_ variable"):
        Lake("s3://bucket/lake")
