#!/bin/sh
# Installs those of the named programs that are missing, with the system's package manager.
set -eu

usage() {
	echo "usage: $0 postgres|redis|pgbouncer|cc|curl|jq..." >&2
	exit 2
}

on_path() { command -v "$1" >/dev/null 2>&1; }

executable() {
	for file; do [ -x "$file" ] && return; done
	return 1
}

# present looks where internal/localdb does.
present() {
	case $1 in
	postgres)
		on_path initdb || executable /usr/lib/postgresql/[1-9][0-9]/bin/initdb /usr/pgsql-[1-9][0-9]/bin/initdb \
			/usr/libexec/postgresql[1-9][0-9]/initdb /opt/homebrew/opt/postgresql*/bin/initdb \
			/usr/local/opt/postgresql*/bin/initdb /home/linuxbrew/.linuxbrew/opt/postgresql*/bin/initdb
		;;
	redis) on_path redis-server || on_path valkey-server ;;
	pgbouncer) on_path pgbouncer || executable /usr/sbin/pgbouncer ;;
	# The race detector needs a compiler and libc's headers, except on macOS.
	cc) [ "$(uname)" = Darwin ] || echo '#include <stdlib.h>' | ${CC:-gcc} -E - >/dev/null 2>&1 ;;
	curl | jq) on_path "$1" ;;
	*) usage ;;
	esac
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
if [ "$manager" = none ]; then
	echo "Missing:$missing. Found none of apt-get, dnf, apk, pacman or brew; install them by hand and put them on PATH." >&2
	exit 1
fi

wanted=
for program in $missing; do wanted="$wanted $(packages "$program")"; done

case $manager in
# One broken source fails the update, yet the others may have what we need.
apt-get) install="apt-get update -qq; DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends" ;;
dnf) install="dnf install -y" ;;
apk) install="apk add --no-cache" ;;
pacman) install="pacman -S --needed --noconfirm" ;;
brew) install="brew install" ;;
esac
install=$install$wanted

printf 'Missing:%s. This installs what is needed:\n  %s\n' "$missing" "$install" >&2
case $manager:$missing in
apt-get:*postgres* | apt-get:*redis* | apt-get:*pgbouncer*)
	echo "apt may also start the servers as system services. Fanline runs its own copies and does not use those." >&2
	;;
esac
if [ "$(id -u)" -eq 0 ] || [ "$manager" = brew ]; then
	sh -c "$install"
elif on_path sudo && sudo true; then
	sudo sh -c "$install"
else
	echo "It needs root, and sudo is not available to you. Have it run as root, or put your own copies on PATH, and try again." >&2
	exit 1
fi

for program in $missing; do
	present "$program" && continue
	echo "Installed $(packages "$program"), but still cannot find $program; put it on PATH." >&2
	exit 1
done
