import zipfile

from wheels import INSTALLED_AS, built_wheel


def test_the_wheel_holds_every_source_file_and_nothing_at_top_level(tmp_path):
    with zipfile.ZipFile(built_wheel(tmp_path)) as wheel:
        packed = {name for name in wheel.namelist() if ".dist-info/" not in name}
    assert packed == {
        f"{place}/{path.relative_to(tmp_path / 'source' / folder).as_posix()}"
        for folder, place in INSTALLED_AS.items()
        for path in (tmp_path / "source" / folder).rglob("*")
        if path.is_file()
    }
