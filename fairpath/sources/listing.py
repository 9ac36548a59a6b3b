import glob
from pathlib import Path
from typing import Any


def list_files(log: Any) -> list[str]:
    out = []
    for p in log if isinstance(log, list | tuple) else [log]:
        p = Path(p)
        if p.is_dir():
            out += [
                str(f)
                for f in sorted(p.rglob("*"))
                if f.is_file() and not any(x[0] in "._" for x in f.relative_to(p).parts)
            ]
        else:
            out += [str(p)] if p.exists() else sorted(glob.glob(str(p)))
    return out
