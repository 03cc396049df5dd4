# The library that `gridtune run` puts in the driver's place. The executable carries it as data, so
# there is nothing more to install.

INTERCEPT := $(BUILD)/obj/gridtune-intercept.so
DRIVER_ALIAS := $(BUILD)/obj/libgridtune-driver.so

# An empty library, so that the other depends on this name. At run time it is a link to the driver.
$(DRIVER_ALIAS): $(C_STAMP)
	$(call begin,LINK)
	$(CC) -shared -Wl,-soname,$(@F) -x c /dev/null -o $@

# It is never unloaded, because handlers for exit and fork point into it. It links only the C
# library: see src/run/requests.h.
$(INTERCEPT): $(call objects,src/run/preload/*.c src/run/requests.c src/run/hints.c) $(WORKER_PARTS) $(GPU) \
		$(DRIVER_ALIAS) packaging/intercept.map
	$(call begin,LINK)
	$(CC) -shared -s $(LINK_FLAGS) -Wl,-soname,libcuda.so.1,-rpath,'$$ORIGIN',-z,nodelete \
		-Wl,--gc-sections,-Bsymbolic-functions,--version-script=packaging/intercept.map \
		$(if $(SANITIZE),,-z defs) $(call group,$(filter %.o %.a,$^)) \
		-Wl,--push-state,--no-as-needed $(DRIVER_ALIAS) -Wl,--pop-state $(SYSTEM_LIBS) -o $@

$(BUILD)/obj/src/run/folder.c.o: $(INTERCEPT) $(wildcard src/run/python/*.py)
$(BUILD)/obj/src/run/folder.c.o: private C_FLAGS += -Wa,-I$(BUILD)/obj
