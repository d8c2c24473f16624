# shellcheck shell=bash
# The ways to install a tool, for the scripts that source this file.
#
# A tool whose installer this machine lacks is left out, and the tests that need it are skipped.
# With ONEROW_REQUIRE_TOOLS set, that is an error.

tools=${ONEROW_TOOLS:?run this through make, which sets ONEROW_TOOLS}
left_out=$ONEROW_TOOLS/left-out

# leave_out WHAT HOW records that something was not installed, and how to get it.
leave_out() {
  if [[ -n ${ONEROW_REQUIRE_TOOLS-} ]]; then
    echo "Cannot install $1: $2" >&2
    exit 1
  fi
  echo "  $1: $2" >>"$left_out"
}

# conda NAME PACKAGE... makes the environment NAME, unless it was made with just these packages.
conda() {
  local name=$1 action=create
  local prefix=$tools/$name
  shift
  if [[ -f $prefix/.packages && $(<"$prefix/.packages") == "$*" ]]; then return; fi
  if ! command -v micromamba >/dev/null; then
    leave_out "$*" "needs micromamba"
    return
  fi
  if [[ -d $prefix/conda-meta ]]; then action=install; fi
  echo "Installing into $prefix: $*" >&2
  micromamba "$action" --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "$@"
  echo "$*" >"$prefix/.packages"
}

# pypi NAME PACKAGE... makes an environment with packages that conda-forge lacks, or has only in older versions.
pypi() {
  local prefix=$tools/$1
  conda "$1" python=3.13 pip
  shift
  if [[ ! -x $prefix/bin/python || -f $prefix/.pypi && $(<"$prefix/.pypi") == "$*" ]]; then return; fi
  echo "Installing into $prefix: $*" >&2
  "$prefix/bin/python" -m pip install --quiet --disable-pip-version-check --root-user-action ignore "$@"
  echo "$*" >"$prefix/.pypi"
}

# apt PACKAGE fails where there is no apt, or no way to be root without a password.
apt() {
  local as_root=(env)
  if [[ $EUID != 0 ]]; then as_root=(sudo --non-interactive env); fi
  command -v apt-get >/dev/null && command -v "${as_root[0]}" >/dev/null &&
    echo "Installing $1 with apt" >&2 &&
    "${as_root[@]}" apt-get update -qq &&
    "${as_root[@]}" DEBIAN_FRONTEND=noninteractive apt-get install -qq --yes --no-install-recommends "$1"
}

# system PROGRAM installs a program that conda-forge does not have.
system() {
  if ! PATH=$PATH:/usr/sbin command -v "$1" >/dev/null && ! apt "$1"; then
    leave_out "$1" "install it with your package manager"
  fi
}

# maven NAME ARTIFACT... copies the artifacts' jars, and those that they depend on, into NAME/jars.
# An artifact is group:name:version, with an optional :classifier.
maven() {
  local prefix=$tools/$1 artifact group name version classifier
  shift
  if [[ -f $prefix/.artifacts && $(<"$prefix/.artifacts") == "$*" ]]; then return; fi
  if ! command -v mvn >/dev/null && ! apt maven; then
    leave_out "$*" "needs Maven"
    return
  fi
  echo "Installing into $prefix: $*" >&2
  rm -rf "$prefix/jars"
  mkdir -p "$prefix"
  {
    echo '<project><modelVersion>4.0.0</modelVersion><groupId>onerow</groupId><artifactId>tools</artifactId><version>1</version><dependencies>'
    for artifact in "$@"; do
      IFS=: read -r group name version classifier <<<"$artifact"
      echo "<dependency><groupId>$group</groupId><artifactId>$name</artifactId><version>$version</version>${classifier:+<classifier>$classifier</classifier>}</dependency>"
    done
    echo '</dependencies></project>'
  } >"$prefix/pom.xml"
  mvn --quiet --batch-mode --file "$prefix/pom.xml" dependency:copy-dependencies -DincludeScope=runtime -DoutputDirectory="$prefix/jars"
  echo "$*" >"$prefix/.artifacts"
}
