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

install_debian_server() {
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

# Names a directory in the cache for this checkout and whatever else is given.
cache_key() { echo "$checkout" "$@" | cksum | cut -d ' ' -f 1; }

# Takes a major version or the path of a pg_config. Sets work (a directory for this checkout and
# that server), pg_config and make_flags.
find_server() {
    local server=$1
    case $server in
    15 | 16 | 17 | 18) ;;
    *)
        [[ -f $server && -x $server ]] ||
            die "\"$server\" is not 15, 16, 17, 18 or the path of a pg_config"
        server=$(realpath "$server")
        ;;
    esac
    need_packages g++ make rsync
    work=$cache/$(cache_key "$server")
    mkdir -p "$work"

    if [[ $server == /* ]]; then
        pg_config=$server
    elif [[ -d $work/conda/conda-meta && -x $work/conda/bin/pg_config ]]; then
        pg_config=$work/conda/bin/pg_config
    elif is_installed "postgresql-$server" || is_packaged "postgresql-$server"; then
        install_debian_server "$server"
        pg_config=/usr/lib/postgresql/$server/bin/pg_config
    else
        install_from_conda_forge "$work/conda" "postgresql=$server"
        pg_config=$work/conda/bin/pg_config
    fi

    make_flags=()
    if [[ $("$pg_config" --cc) == *conda* ]]; then
        # conda-forge's PGXS names compilers that it does not ship, and its 18 wants <xlocale.h>.
        mkdir -p "$work/include"
        [[ -f $work/include/xlocale.h ]] || echo '#include <locale.h>' >"$work/include/xlocale.h"
        export CPATH=$work/include
        make_flags+=(CC=gcc CXX=g++)
    fi
}

# As find_server, but pg_config is that of an installation that may be changed. Sets bindir too.
use_server() {
    find_server "$1"
    if [[ $pg_config == "$work"/* ]]; then
        bindir=$work/conda/bin
    else
        copy_server "$pg_config"
    fi
    pg_config=$bindir/pg_config
    make_flags+=("PG_CONFIG=$pg_config")
}

# Adds the third-party index types that the source of use_server's server offers for it.
need_other_indexes() {
    local version=$1 package
    if [[ $bindir == "$work/conda/bin" ]]; then
        [[ -f $("$pg_config" --pkglibdir)/vector.so ]] ||
            install_from_conda_forge "$work/conda" pgvector "postgresql=$version"
    elif [[ $version == 1[5-8] ]]; then
        for package in "postgresql-$version-"{postgis-3,postgis-3-scripts,rum}; do
            if is_installed "$package" || is_packaged "$package"; then need_packages "$package"; fi
        done
        copy_server "/usr/lib/postgresql/$version/bin/pg_config"
    fi
}

# Runs make in the copy of the checkout that build_parvac made.
make_parvac() { as_server_user make -s -C "$work/src" "${make_flags[@]}" "$@"; }

build_parvac() {
    say "building parvac for $("$pg_config" --version)"
    rsync -a --delete --exclude=.git --exclude='*.[od]' --exclude='*.so' --exclude=/build \
        "$checkout/" "$work/src"
    if ((EUID == 0)); then chown -hR "$server_user" "$work/src"; fi
    make_parvac -j"$(nproc)" "$@"
    make -s -C "$work/src" "${make_flags[@]}" install
}
