#!/bin/sh
# Installs those of the named programs that are missing or too old, with the system's package manager.
set -eu

usage() {
	echo "usage: $0 postgres|redis|pgbouncer|cc|curl|jq..." >&2
	exit 2
}

on_path() { command -v "$1" >/dev/null 2>&1; }

# The oldest major versions that will do, and the places to look, are those of internal/dev/localdb.
oldest() {
	case $1 in
	postgres) echo 15 ;;
	redis) echo 7 ;;
	esac
}

# versions prints the version of each copy of a server, one to a line.
versions() (
	case $1 in
	postgres)
		names=initdb
		set -- /usr/lib/postgresql/[1-9][0-9]/bin /usr/pgsql-[1-9][0-9]/bin /usr/libexec/postgresql[1-9][0-9] \
			/opt/homebrew/opt/postgresql*/bin /usr/local/opt/postgresql*/bin /home/linuxbrew/.linuxbrew/opt/postgresql*/bin
		;;
	redis) names='redis-server valkey-server' && set -- ;;
	esac
	IFS=:
	set -- $PATH "$@"
	unset IFS
	for dir; do
		for name in $names; do
			"$dir/$name" --version 2>/dev/null | sed -n -E 's/^(initdb \(PostgreSQL\) |.* v=)([0-9][^ ]*).*/\2/p'
		done
	done
)

newest() { versions "$1" | sort -n | tail -n 1; }

# recent says whether a version will do for a server.
recent() { [ -n "$2" ] && [ "${2%%[!0-9]*}" -ge "$(oldest "$1")" ]; }

present() {
	case $1 in
	postgres | redis) recent "$1" "$(newest "$1")" ;;
	pgbouncer) on_path pgbouncer || [ -x /usr/sbin/pgbouncer ] ;;
	# The race detector needs a compiler and libc's headers, except on macOS.
	cc) [ "$(uname)" = Darwin ] || echo '#include <stdlib.h>' | ${CC:-gcc} -E - >/dev/null 2>&1 ;;
	curl | jq) on_path "$1" ;;
	*) usage ;;
	esac
}

# refuse_if_old takes a program, a version of it or nothing, and where that version was seen.
refuse_if_old() {
	if [ -z "$2" ] || [ -z "$(oldest "$1")" ] || recent "$1" "$2"; then return 0; fi
	case $1 in
	postgres) source=https://www.postgresql.org/download/ conda=postgresql ;;
	redis) source=https://redis.io/downloads conda=redis-server ;;
	esac
	echo "Fanline needs $1 $(oldest "$1") or later, but $3 $2." >&2
	echo "Add its makers' package repository ($source) and try again, or put conda-forge's $conda on PATH." >&2
	refused=yes
}

# offered prints the version of a package that the package manager would install, if it says.
offered() {
	case $manager in
	apt-get) LC_ALL=C apt-cache policy "$1" | sed -n -E 's/^ *Candidate: ([0-9]+:)?([0-9][0-9.]*).*/\2/p' ;;
	dnf) LC_ALL=C dnf -q info "$1" | sed -n -E 's/^Version *: ([0-9][0-9.]*).*/\1/p' ;;
	apk) apk --no-cache search --exact "$1" | sed -n -E 's/^[a-z]+[0-9]*-([0-9][0-9.]*).*/\1/p' ;;
	esac 2>/dev/null | sort -n | tail -n 1
}

# as_root runs a command line, having said what it is.
as_root() {
	echo "  $1" >&2
	if [ "$(id -u)" -eq 0 ] || [ "$manager" = brew ]; then
		sh -c "$1"
	elif on_path sudo && sudo true; then
		sudo sh -c "$1"
	else
		echo "That needs root, and sudo is not available to you. Run this script as root, or put your own copies on PATH." >&2
		exit 1
	fi
}

packages() {
	case $manager:$1 in
	dnf:postgres) echo postgresql-server ;;
	brew:postgres) echo postgresql@18 ;;
	*:postgres) echo postgresql ;;
	apt-get:redis) echo redis-server ;;
	dnf:redis) if dnf -q info valkey >/dev/null 2>&1; then echo valkey; else echo redis; fi ;;
	pacman:redis) echo valkey ;;
	apt-get:cc) echo gcc libc6-dev ;;
	apk:cc) echo gcc musl-dev ;;
	*:cc) echo gcc ;;
	*) echo "$1" ;;
	esac
}

[ $# -gt 0 ] || usage
missing=
for program; do present "$program" || missing="$missing $program"; done
[ -n "$missing" ] || exit 0

for manager in apt-get dnf apk pacman brew none; do on_path $manager && break; done
echo "Missing or too old:$missing." >&2
refused=

# check_installed ends the script if any of the programs is still missing, with the given advice.
check_installed() {
	for program in $missing; do
		present "$program" && continue
		[ -z "$(oldest "$program")" ] || refuse_if_old "$program" "$(newest "$program")" "the newest here is"
		echo "Found no usable $program. $1" >&2
		refused=yes
	done
	[ -z "$refused" ] || exit 1
}

[ "$manager" != none ] || check_installed "There is no apt-get, dnf, apk, pacman or brew, so install it by hand and put it on PATH."

wanted=
for program in $missing; do wanted="$wanted $(packages "$program")"; done

case $manager in
apt-get) install="DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends" ;;
dnf) install="dnf install -y" ;;
apk) install="apk add --no-cache" ;;
pacman) install="pacman -S --needed --noconfirm" ;;
brew) install="brew install" ;;
esac

echo "This installs what is needed:$wanted" >&2
# One broken source fails the update, yet the others may have what we need.
[ "$manager" != apt-get ] || as_root "apt-get update -qq || true"
for program in $missing; do
	refuse_if_old "$program" "$(offered "$(packages "$program")")" "$manager offers only"
done
[ -z "$refused" ] || exit 1

case $manager:$missing in
apt-get:*postgres* | apt-get:*redis* | apt-get:*pgbouncer*)
	echo "apt may also start the servers as system services. Fanline runs its own copies and does not use those." >&2
	;;
esac
as_root "$install$wanted"
check_installed "Its package is installed, so it may need to be put on PATH."
