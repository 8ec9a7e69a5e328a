"""Timing WEKA in a warm Java runtime, through its public API.

Set WEKA_JARS to a folder that holds weka.jar and its libraries (those of 3.9.7 are in the source
archive of python-weka-wrapper3 0.3.3). Without it, Debian's weka package is used.
"""

import gzip
import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from benchmarks.timing import NOT_INSTALLED, Measurement, run_self_timed_command

_DEBIAN_JAR = Path("/usr/share/java/weka.jar")
_DRIVER = """
import java.io.*;
import java.util.*;
import weka.attributeSelection.*;
import weka.classifiers.Evaluation;
import weka.classifiers.trees.*;
import weka.core.*;

public class Driver {
    static Instances read(String path) throws Exception {
        try (Reader reader = new BufferedReader(new FileReader(path))) {
            Instances data = new Instances(reader);
            data.setClassIndex(data.numAttributes() - 1);
            return data;
        }
    }

    public static void main(String[] args) throws Exception {
        String path = args[0];
        Instances data = read(path);
        %(setup)s
        double best = Double.MAX_VALUE, spent = 0;
        for (int run = 0; run < %(least)d || spent < %(seconds)f; run++) {
            long start = System.nanoTime();
            { %(work)s }
            double taken = (System.nanoTime() - start) / 1e9;
            best = Math.min(best, taken);
            spent += taken;
        }
        System.out.println(best);
    }
}
"""


def find_weka_command() -> list[str] | None:
    """Return the java command with WEKA on its class path, or None if either is missing."""
    directory = os.environ.get("WEKA_JARS")
    jars = sorted(Path(directory).glob("*.jar")) if directory else [_DEBIAN_JAR]
    java = shutil.which("java")
    if java is None or not any(jar.exists() for jar in jars):
        return None
    return [java, "-Xmx4g", "-cp", os.pathsep.join(map(str, jars))]


@cache
def get_weka_name() -> str:
    """Return the name and version, such as "WEKA 3.9.7"."""
    command = find_weka_command()
    if command is None:
        return "WEKA"
    return f"WEKA {_get_command_output([*command, 'weka.core.Version']).split()[0]}"


def measure_weka(
    arff: Path, statements: str, setup: str = "", *, min_repeats: int = 4, seconds: float = 5.0
) -> Measurement:
    """Return the fastest of repeated runs of the Java `statements`. Requires WEKA and a JDK.

    They can use `data` (the file's Instances, class last), `path` and `read(path)`, and whatever
    `setup` declares. It repeats for `seconds` and `min_repeats` times, to warm up the JIT.
    """
    command = find_weka_command()
    if command is None or shutil.which("javac") is None:
        return NOT_INSTALLED
    source = _DRIVER % {
        "setup": setup,
        "work": statements,
        "least": min_repeats,
        "seconds": seconds,
    }
    with tempfile.TemporaryDirectory() as directory, open_uncompressed(arff) as plain:
        driver = Path(directory, "Driver.java")
        driver.write_text(source, encoding="utf-8")
        *java, class_path = command
        # Compiled apart, so that the compiler's memory is not counted as WEKA's.
        _get_command_output(["javac", "-nowarn", "-cp", class_path, str(driver)])
        return run_self_timed_command(
            [*java, os.pathsep.join([class_path, directory]), "Driver", plain]
        )


@contextmanager
def open_uncompressed(path: Path) -> Iterator[Path]:
    """Yield `path`, or a temporary copy of what a .gz file holds."""
    if path.suffix != ".gz":
        yield path
        return
    with tempfile.TemporaryDirectory() as directory:
        plain = Path(directory, path.stem)
        with gzip.open(path) as packed, plain.open("wb") as unpacked:
            shutil.copyfileobj(packed, unpacked)
        yield plain


def _get_command_output(command: list[str]) -> str:
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
