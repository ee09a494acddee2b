# Sourced after env.sh.

# Puts nats-server 2.10 or later on PATH. Debian 12 has 2.9, so there Debian 13's is unpacked under
# .tools, from the machine's own apt source. Elsewhere it comes from the system: brew install nats-server
with_nats_server() {
    local folder=$root/.tools/nats-server-trixie
    nats-server --version 2>/dev/null | grep -Eq 'v(2\.[1-9][0-9]|[3-9])\.' && return
    command -v apt-get >/dev/null || return 0
    if [ ! -x "$folder/nats-server" ]; then
        echo "Setting up $folder" >&2
        mkdir -p "$folder"
        unpack_from_trixie nats-server usr/sbin/nats-server "$folder" >&2 ||
            echo "Could not get Debian 13's nats-server, which the fleet's tests need." >&2
    fi
    export PATH=$folder:$PATH
}

# unpack_from_trixie PACKAGE FILE FOLDER. apt gets lists of its own, so the system's stay as they are.
unpack_from_trixie() (
    # shellcheck disable=SC2016
    mirror=$(apt-get indextargets --no-release-info --format '$(REPO_URI) $(RELEASE)' |
        awk '$2 ~ /^(bookworm|trixie)$/ { print $1; exit }')
    scratch=$(mktemp -d "$3/apt.XXXXXX") && cd "$scratch" && mkdir -p lists/partial || exit
    trap 'rm -rf "$scratch"' EXIT
    echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror trixie main" >sources.list
    apt=(apt-get -qq -o "Dir::Etc::SourceList=$scratch/sources.list" -o Dir::Etc::SourceParts=-
        -o "Dir::State::Lists=$scratch/lists" -o "Dir::Cache=$scratch" -o Acquire::Languages=none
        -o "APT::Sandbox::User=$(id -un)")
    "${apt[@]}" update && "${apt[@]}" download "$1" && dpkg-deb --extract "$1"_*.deb . && mv "$2" "$3"
)
