import pytest

from edge_app.cli.main import main


@pytest.fixture
def mot_file(tmp_path):
    def write(rows, name="det.txt"):
        text = (
            rows if isinstance(rows, str) else "".join(",".join(map(str, r)) + "\n" for r in rows)
        )
        (tmp_path / name).write_text(text)
        return str(tmp_path / name)

    return write


@pytest.fixture
def track(mot_file, capsys):
    """Runs `fishgauge track`, and gives its rows as (frame, id, x, y, w, h, score)."""

    def run(rows, fps, *options):
        assert main(["track", mot_file(rows), "--fps", str(fps), *options]) == 0
        lines = [line.split(",") for line in capsys.readouterr().out.splitlines()]
        assert all(line[7:] == ["-1"] * 3 for line in lines)
        return [(int(line[0]), int(line[1]), *map(float, line[2:7])) for line in lines]

    return run
