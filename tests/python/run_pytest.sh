#!/usr/bin/env bash
# run_pytest.sh PYTHON WHEEL PYTEST_ARGUMENT...: installs the wheel with pip, and tests that.
set -euo pipefail
python=$(realpath "$1")
export PYTHONNOUSERSITE=1 PYTHONPYCACHEPREFIX=$TEST_TMPDIR/bytecode
name=$("$python" -c 'import sys, zipfile; print(zipfile.ZipFile(sys.argv[1]).comment.decode())' "$2")
export OCTET_WHEEL=$TEST_TMPDIR/$name
cp -f "$2" "$OCTET_WHEEL"

"$python" -m venv --clear --system-site-packages --without-pip "$TEST_TMPDIR/venv"
python=$TEST_TMPDIR/venv/bin/python
"$python" -m pip install --quiet --no-index --no-cache-dir --root-user-action=ignore "$OCTET_WHEEL"
exec "$python" -m pytest -ra -p no:cacheprovider --basetemp="$TEST_TMPDIR/files" \
  --junitxml="$XML_OUTPUT_FILE" "${@:3}"
