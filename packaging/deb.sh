#!/bin/sh
# deb.sh ROOT VERSION FOLDER: packs a tree that was installed under ROOT/usr into FOLDER.
set -eu
root=$(realpath "$1") version=$2 folder=$3

install -D -m 644 LICENSE "$root/usr/share/doc/gridtune/copyright"
gzip -9n "$root/usr/share/man/man1/gridtune.1"
strip --strip-unneeded "$root/usr/bin/gridtune" "$root/usr/lib/libgridtune.so.$version"

# dpkg-shlibdeps works only in a folder that has a debian/control, and misses what dlopen loads.
mkdir "$root/debian" "$root/DEBIAN"
touch "$root/debian/control"
depends=$(cd "$root" && dpkg-shlibdeps -O usr/bin/gridtune "usr/lib/libgridtune.so.$version")
rm -r "$root/debian"

echo "activate-noawait ldconfig" >"$root/DEBIAN/triggers"
cat >"$root/DEBIAN/control" <<CONTROL
Package: gridtune
Version: $version
Architecture: $(dpkg --print-architecture)
Maintainer: The gridtune authors
Section: devel
Priority: optional
Installed-Size: $(du -sk "$root/usr" | cut -f1)
Depends: ${depends#shlibs:Depends=}, libzstd1, liblz4-1
Description: finds the fastest launch configuration of a CUDA kernel
 A C library and an executable that time a kernel over block sizes, grids and
 variants, store the winner for each GPU, and serve it at later launches.
 Building programs with it needs the CUDA Toolkit.
CONTROL
chmod -R go=rX "$root"
dpkg-deb --root-owner-group --build "$root" "$folder"
