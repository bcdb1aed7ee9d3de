#!/usr/bin/env bash
# Opens a report in headless Chromium: names stay text, charts are drawn, and the table sorts.
set -euo pipefail
cd "$(dirname "$0")/../../.."
source tools/environment.sh
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# The new name is as long as the old one, so the file stays valid.
LC_ALL=C sed 's|/stem/stem.0/Conv|<img src=x id=z/>|g' examples/fashion_mnist/model.onnx >"$work/model.onnx"
tools/bazel run --noshow_progress calibrate -- "$work/model.onnx" --data examples/fashion_mnist/calibration.npz \
  --samples 32 --report "$work/report.html" >/dev/null
cat >>"$work/report.html" <<'END'
<script>
const title = [...document.querySelectorAll("th")].find(th => th.textContent === "#");
const rows = () => [...title.closest("table").tBodies[0].rows];
const numbers = () => rows().map(row => row.cells[0].textContent).join(",");
title.click();
const rising = numbers(), first = rows()[0].cells[1].textContent;
title.click();
document.title = [
  document.images.length, first === "<img src=x id=z/>", rising, numbers(),
  document.querySelector("h1 + div").className.split(" ")[0],
  [...document.querySelectorAll("svg")].filter(svg => svg.querySelector("g").getBBox().height > 0).length > 5,
  performance.getEntriesByType("resource").length,
].join(" ");
</script>
END
seen=$(chromium --headless --no-sandbox --disable-gpu --disable-background-networking --user-data-dir="$work/profile" \
  --dump-dom "file://$work/report.html" 2>/dev/null | grep -m 1 -oP '<title>\K[^<]*' | sed -n 1p)
expected="0 true 1,2,3,4,5,6,7,8,9,10 10,9,8,7,6,5,4,3,2,1 verdict true 0"
[[ $seen == "$expected" ]] || fail "the report in Chromium: expected '$expected', got '$seen'"
echo "ok: the report works in Chromium"
