# shellcheck shell=bash
# Shared by the scripts beside it: finds or fetches a server, and builds parvac into a private
# copy of it, so that no script changes an installation that a real cluster runs from.

checkout=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

# The server refuses to run as root, so root's cache must be where another user can reach it.
if ((EUID == 0)); then
    cache=${PARVAC_CACHE:-/var/cache/parvac}
else
    cache=${PARVAC_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/parvac}
fi
server_user=nobody
umask 022

say() { printf '==> %s\n' "$*" >&2; }

die() {
    printf '%s: %s\n' "${0##*/}" "$*" >&2
    exit 1
}

as_root() {
    if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

as_server_user() {
    if ((EUID == 0)); then
        setpriv --reuid="$server_user" --regid="$(id -g "$server_user")" --clear-groups \
            env HOME="$work/src" TMPDIR=/tmp USER="$server_user" LOGNAME="$server_user" "$@"
    else
        "$@"
    fi
}

# Takes a name and a command, and runs that while no other script runs one under the same name.
exclusively() {
    local lock
    mkdir -p "$cache/locks"
    exec {lock}>"$cache/locks/$1"
    flock "$lock"
    "${@:2}"
    exec {lock}>&-
}

is_installed() { [[ $(dpkg-query -W -f '${db:Status-Status}' "$1" 2>/dev/null) == installed ]]; }

# apt fails rather than waits while it is in use, and two scripts may run at once.
apt_lock=(flock --close /var/lib/apt)

update_package_lists() {
    [[ -n ${package_lists_updated:-} ]] || as_root "${apt_lock[@]}" apt-get update -qq >&2
    package_lists_updated=1
}

is_packaged() {
    update_package_lists
    [[ $(LC_ALL=C "${apt_lock[@]}" apt-cache policy "^$1\$") == *'Candidate: '[0-9]* ]]
}

need_packages() {
    local package missing=()
    for package; do is_installed "$package" || missing+=("$package"); done
    ((${#missing[@]})) || return 0
    command -v apt-get >/dev/null || die "needs Debian's packages ${missing[*]}"
    say "installing ${missing[*]}"
    update_package_lists
    as_root "${apt_lock[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

# The newest supported version that Debian has installed, or else offers.
debian_version() {
    local check version
    for check in is_installed is_packaged; do
        for version in 18 17 16 15; do
            if "$check" "postgresql-$version"; then
                echo "$version"
                return
            fi
        done
    done
    die "this system packages none of PostgreSQL 15 to 18"
}

install_debian_server() { exclusively debian-server install_server_packages "$1"; }

install_server_packages() {
    local packages=("postgresql-$1" "postgresql-server-dev-$1")
    if is_installed "${packages[0]}"; then
        need_packages "${packages[@]}"
        return
    fi
    # The package would create a cluster and leave it running.
    need_packages postgresql-common
    local override=/etc/postgresql-common/createcluster.d/parvac.conf
    echo 'create_main_cluster = false' | as_root install -D -m 644 /dev/stdin "$override"
    local status=0
    need_packages "${packages[@]}" || status=$?
    as_root rm -f "$override"
    return "$status"
}

# Takes a directory, and the packages to put there.
install_from_conda_forge() {
    local prefix=$1 action=create
    shift
    [[ ! -d $prefix/conda-meta ]] || action=install
    if ! command -v micromamba >/dev/null; then
        is_packaged micromamba ||
            die "$1 is not among this system's packages; put micromamba on PATH to fetch it"
        need_packages micromamba
    fi
    say "fetching $* from conda-forge"
    micromamba "$action" -q -y -p "$prefix" --override-channels -c conda-forge "$@" >&2 ||
        die "micromamba could not fetch $*"
}

# The server finds its files relative to its executable, so copies of the programs beside links
# to the rest make a second installation. Sets bindir.
copy_server() {
    local origin=$1 stage=$work/server option directory
    bindir=$stage$("$origin" --bindir)
    # An upgrade, or one more extension, changes the directory of libraries.
    if [[ ! -x $bindir/pg_config || $("$origin" --pkglibdir) -nt $bindir/pg_config ]]; then
        rm -rf "$stage"
        for option in pkglibdir sharedir includedir includedir-server; do
            directory=$("$origin" "--$option")
            mkdir -p "$stage$directory"
            cp -Rsf "$directory/." "$stage$directory"
        done
        find "$stage" -type l -name 'parvac*' -delete
        mkdir -p "$bindir"
        cp -RL "$("$origin" --bindir)/." "$bindir"
    fi
    [[ $("$bindir/pg_config" --pkglibdir) == "$stage"/* ]] ||
        die "the server of \"$origin\" cannot be relocated; use make install and make installcheck"
}

# Takes a directory, and a command that fills it. Every checkout reads such a directory, and none
# changes it.
install_once() {
    [[ ! -f $1/complete ]] || return 0
    rm -rf "$1"
    "${@:2}"
    touch "$1/complete"
}

# Takes a major version, "assert" or the path of a pg_config. Sets origin, that server's pg_config.
find_server() {
    local server=$1 prefix=$cache/servers/$1
    case $server in
    assert)
        local recipe=$checkout/scripts/build-assert-server
        prefix+=-$(sha256sum <"$recipe" | cut -c 1-12)
        exclusively assert install_once "$prefix" "$recipe" "$prefix"
        origin=$prefix/bin/pg_config
        ;;
    15 | 16 | 17 | 18)
        if [[ ! -d $prefix ]] &&
            { is_installed "postgresql-$server" || is_packaged "postgresql-$server"; }; then
            install_debian_server "$server"
            origin=/usr/lib/postgresql/$server/bin/pg_config
        else
            exclusively conda install_once "$prefix" \
                install_from_conda_forge "$prefix" "postgresql=$server" pgvector
            origin=$prefix/bin/pg_config
        fi
        ;;
    *)
        [[ -f $server && -x $server ]] ||
            die "\"$server\" is not 15, 16, 17, 18, assert or the path of a pg_config"
        origin=$(realpath "$server")
        ;;
    esac

    # With the origin's headers rather than a copy's, every checkout runs the same compilations.
    make_flags=("includedir_server=$("$origin" --includedir-server)"
        "includedir_internal=$("$origin" --pkgincludedir)/internal")
    # Enough for a backtrace, and much quicker to compile than full debug information.
    make_flags+=("PROFILE=${PROFILE:--g1}")
    if [[ $("$origin" --cc) == *conda* ]]; then
        # conda-forge's PGXS names compilers that it does not ship, and its 18 wants <xlocale.h>.
        export CPATH=$cache/include
        mkdir -p "$CPATH"
        [[ -f $CPATH/xlocale.h ]] || echo '#include <locale.h>' >"$CPATH/xlocale.h"
        make_flags+=(CC=gcc CXX=g++)
    fi
}

# Makes the compiler keep its results by content, for every checkout. Takes the directory that
# holds this build, whose name must not count.
use_ccache() {
    need_packages ccache g++ make
    export PATH=/usr/lib/ccache:$PATH CCACHE_BASEDIR=$1 CCACHE_NOHASHDIR=1
    if [[ -z ${CCACHE_DIR:-} ]]; then
        # Both root and the server's user compile.
        export CCACHE_DIR=$cache/ccache CCACHE_UMASK=002
        mkdir -p "$CCACHE_DIR"
        if ((EUID == 0)); then install -d -m 2775 -g "$(id -g "$server_user")" "$CCACHE_DIR"; fi
    fi
    # The server's user may be unable to reach the checkout.
    export CCACHE_PREFIX=$1/precompile
    install -C "$checkout/scripts/precompile" "$CCACHE_PREFIX"
}

# As find_server. Also sets work, a directory for only this checkout and that server, and bindir
# and pg_config, of a copy of the server there that may be changed.
use_server() {
    find_server "$1"
    work=$cache/work/$(echo "$checkout $origin" | sha256sum | cut -c 1-12)
    mkdir -p "$work"
    echo "$checkout" >"$work/checkout"
    use_ccache "$work"
    if [[ -d ${origin%/bin/pg_config}/conda-meta ]]; then
        # conda-forge's programs find their files only where they were installed.
        exclusively conda install_once "$work/conda" \
            micromamba create -q -y --offline -p "$work/conda" --clone "${origin%/bin/pg_config}"
        bindir=$work/conda/bin
    else
        copy_server "$origin"
    fi
    pg_config=$bindir/pg_config
    make_flags+=("PG_CONFIG=$pg_config")
}

remove_work_of_deleted_checkouts() {
    local file
    for file in "$cache"/work/*/checkout; do
        [[ ! -s $file || -d $(<"$file") ]] || rm -rf "${file%/*}"
    done
}

# Adds the third-party index types that Debian offers for use_server's server, if that is Debian's.
need_other_indexes() {
    [[ $origin =~ ^/usr/lib/postgresql/([0-9]+)/ ]] || return 0
    local package
    for package in "postgresql-${BASH_REMATCH[1]}-"{postgis-3,postgis-3-scripts,rum}; do
        if is_installed "$package" || is_packaged "$package"; then need_packages "$package"; fi
    done
    copy_server "$origin"
}

# Installing the package would start a Prometheus server.
unpack_promtool() (
    say "fetching promtool"
    update_package_lists
    mkdir -p "$1"
    cd "$1" || exit
    apt-get -qq -o "APT::Sandbox::User=$(id -un)" download prometheus
    dpkg-deb --fsys-tarfile prometheus_*.deb | tar -x --strip-components=3 ./usr/bin/promtool
    rm prometheus_*.deb
)

need_promtool() {
    exclusively promtool install_once "$cache/promtool" unpack_promtool "$cache/promtool"
    PATH+=:$cache/promtool
}

# Runs make in the copy of the checkout that build_parvac made.
make_parvac() { as_server_user make -s -C "$work/src" "${make_flags[@]}" "$@"; }

build_parvac() {
    need_packages rsync
    say "building parvac for $("$pg_config" --version)"
    rsync -a --delete --exclude=.git --exclude='*.[od]' --exclude='*.so' --exclude=/build \
        "$checkout/" "$work/src"
    if ((EUID == 0)); then chown -hR "$server_user" "$work/src"; fi
    make_parvac -j"$(nproc)" "$@"
    make -s -C "$work/src" "${make_flags[@]}" install
}
