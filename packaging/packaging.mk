# Installing, the source archive, the Debian package, and the checks of them.

PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
INCLUDEDIR ?= $(PREFIX)/include
LIBDIR ?= $(PREFIX)/lib
MANDIR ?= $(PREFIX)/share/man
COMPLETIONDIR ?= $(PREFIX)/share/bash-completion/completions

HEADERS := gridtune.h gridtune.hpp gridtune_mpi.h
MANUAL := $(BUILD)/gridtune.1
ARCHIVE := $(BUILD)/gridtune-$(VERSION).tar.gz
SOURCES := Makefile README.md LICENSE .ci .clang-format .clang-tidy .gitignore .ruff.toml \
	pyproject.toml bench data docs examples include kernels packaging python src tests

# pkg-config needs a path's spaces escaped.
space := $(subst ,, )
pc_path = $(subst $(space),\\ ,$(subst &,\&,$(1)))
fill_in = sed -e 's|@VERSION@|$(VERSION)|; s|@SONAME@|$(SONAME)|' \
	-e 's|@PREFIX@|$(call pc_path,$(PREFIX))|' \
	-e 's|@CUDA_CFLAGS@|$(CUDA_INCLUDE_DIRS:%=-I%)|; s|@CUDA_LIBS@|$(CUDA_LIBS)|' \
	-e 's|@INCLUDEDIR@|$(call pc_path,$(INCLUDEDIR))|; s|@LIBDIR@|$(call pc_path,$(LIBDIR))|' \
	-e "s|@LIB_TO_INCLUDE@|$$(realpath -m --relative-to="$(LIBDIR)" "$(INCLUDEDIR)")|" \
	packaging/$(1).in | install -D -m 644 /dev/stdin "$(DESTDIR)$(LIBDIR)/$(2)/$(1)"

# The executable writes the commands' sections from the tables that it parses flags with.
all run-options: $(MANUAL)
$(MANUAL): packaging/gridtune.1.in $(EXECUTABLE)
	$(call begin,GEN)
	$(EXECUTABLE) --manual >$@.commands
	sed -e '/^@COMMANDS@$$/{r $@.commands' -e 'd}' $< >$@

.PHONY: install uninstall dist deb check-install
install: all
	install -D -t "$(DESTDIR)$(BINDIR)" $(EXECUTABLE)
	install -D -m 644 -t "$(DESTDIR)$(INCLUDEDIR)" $(HEADERS:%=include/%)
	install -D -m 644 -t "$(DESTDIR)$(LIBDIR)" $(STATIC_LIBRARY) $(SHARED_LIBRARY).$(VERSION)
	ln -sf libgridtune.so.$(VERSION) "$(DESTDIR)$(LIBDIR)/$(SONAME)"
	ln -sf $(SONAME) "$(DESTDIR)$(LIBDIR)/libgridtune.so"
	install -D -m 644 -t "$(DESTDIR)$(MANDIR)/man1" $(MANUAL)
	install -D -m 644 packaging/gridtune.bash "$(DESTDIR)$(COMPLETIONDIR)/gridtune"
	@$(call fill_in,gridtune.pc,pkgconfig)
	@$(call fill_in,gridtuneConfig.cmake,cmake/gridtune)
	@$(call fill_in,gridtuneConfigVersion.cmake,cmake/gridtune)
	$(call announce,INSTALL,"$(DESTDIR)$(PREFIX)")

uninstall:
	rm -f "$(DESTDIR)$(BINDIR)/gridtune" "$(DESTDIR)$(MANDIR)/man1/gridtune.1" \
		"$(DESTDIR)$(COMPLETIONDIR)/gridtune" $(HEADERS:%="$(DESTDIR)$(INCLUDEDIR)/%") \
		$(patsubst %,"$(DESTDIR)$(LIBDIR)/%",libgridtune.a libgridtune.so $(SONAME) \
			libgridtune.so.$(VERSION) pkgconfig/gridtune.pc)
	rm -rf "$(DESTDIR)$(LIBDIR)/cmake/gridtune"

dist:
	$(call announce,TAR,$(ARCHIVE))
	tar --create --gzip --file $(ARCHIVE) --transform 's|^|gridtune-$(VERSION)/|' --sort=name \
		--owner=0 --group=0 --numeric-owner --exclude=__pycache__ $(SOURCES)

deb: all
	rm -rf $(BUILD)/deb
	$(MAKE) install DESTDIR=$(BUILD)/deb PREFIX=/usr
	packaging/deb.sh $(BUILD)/deb $(VERSION) $(BUILD)

check-install: dist
	+CUDA_ARCH='$(CUDA_ARCH)' NVCC='$(NVCC)' tests/install/check.sh $(ARCHIVE)
