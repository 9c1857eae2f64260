# Sourced by the scripts beside it. Installs what they need under target/tools, and puts it on PATH.
# Needs Debian, Python 3.10 or later, Node.js and micromamba.
cd "$(dirname "${BASH_SOURCE[0]}")/.." || exit
export TOOLS=$PWD/target/tools
export PATH=$TOOLS/python/bin:$TOOLS/servers/bin:$PATH
mkdir -p "$TOOLS"

# once NAME FILE...: runs install_NAME, unless it has already run as it is now, with the files as they are now.
once() {
  local stamp
  stamp=$(declare -f "install_$1" | cat - "${@:2}" | cksum)
  if [ "$(cat "$TOOLS/$1.stamp" 2>/dev/null)" != "$stamp" ]; then
    "install_$1"
    echo "$stamp" >"$TOOLS/$1.stamp"
  fi
}

install_python() {
  python3 -m venv --clear "$TOOLS/python"
  "$TOOLS/python/bin/pip" install -q --disable-pip-version-check -r tests/requirements.txt
}

install_plugins() {
  rm -rf "$TOOLS/plugins"
  pip install -q --disable-pip-version-check --target "$TOOLS/plugins" -r tests/requirements-plugins.txt
}

# With pytest 9.2, these lose their groups.
install_xdists() {
  for version in 3.6.1 3.8.0; do
    pip install -q --disable-pip-version-check --upgrade --no-deps --target "$TOOLS/xdist-$version" \
      "pytest-xdist==$version" pytest==8.4.2
  done
}

install_servers() {
  bash tests/debian-servers.sh "$TOOLS/servers"
}

install_conda() {
  rm -rf "$TOOLS/conda"
  micromamba create -q -y -p "$TOOLS/conda" -c conda-forge docker-compose actionlint python=3.10
}

install_pythons() {
  rm -rf "$TOOLS"/python-{newest,free-threaded}
  micromamba create -q -y -p "$TOOLS/python-newest" -c conda-forge python=3.15
  micromamba create -q -y -p "$TOOLS/python-free-threaded" -c conda-forge python-freethreading=3.14
}

install_grafana() {
  mkdir -p "$TOOLS/grafana"
  cp tests/e2e/grafana/package.json "$TOOLS/grafana"
  npm install --prefix "$TOOLS/grafana" --silent --legacy-peer-deps --ignore-scripts --no-audit --no-fund
}

install_axe() {
  npm install --prefix "$TOOLS/axe" --silent --ignore-scripts --no-audit --no-fund axe-core@4.14.2
}

# Builds the wheel with these options for maturin, and installs it.
install_slotscope() {
  rm -rf "$TOOLS/wheel"
  maturin build --quiet --out "$TOOLS/wheel" "$@"
  pip install -q --disable-pip-version-check --force-reinstall --no-deps "$TOOLS"/wheel/*.whl
}

unpack_fuzz_crate() {
  mkdir -p target/fuzz-crate
  cp -rp tests/fuzz/targets Cargo.lock target/fuzz-crate
  cp -p tests/fuzz/manifest.toml target/fuzz-crate/Cargo.toml
}

once python tests/requirements.txt tests/requirements-recorder.txt
