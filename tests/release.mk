# Holds today's library to release 1.0. tests/release/1.0 has that release's headers and interface.

# ---- A program written for 1.0, compiled against three headers.

CALLERS := $(addprefix $(BUILD)/tests/caller_,1.0 current longer)

# The header as a later release might have it: each struct that begins with its size has grown.
$(BUILD)/release/longer/gridtune.h: include/gridtune.h
	$(call begin,GEN)
	sed -e '1i #define LATER_FIELDS' \
		-e '/^    size_t struct_size;/,/^}/s/^}/    unsigned char later[24];\n}/' $< >$@

$(BUILD)/obj/release/caller_1.0.o: tests/release/1.0/gridtune.h
$(BUILD)/obj/release/caller_current.o: include/gridtune.h
$(BUILD)/obj/release/caller_longer.o: $(BUILD)/release/longer/gridtune.h
$(BUILD)/obj/release/caller_%.o: tests/release/caller.c tests/release/kernels.h \
		tests/support/testing.h $(C_STAMP)
	$(call begin,CC)
	$(CC) -I$(dir $(filter %/gridtune.h,$^)) $(C_FLAGS) -c $< -o $@

$(CALLERS): $(BUILD)/tests/%: $(BUILD)/obj/release/%.o $(BUILD)/obj/tests/release/kernels.c.o \
		$(SUPPORT) $(STAND_IN) $(CORE)
	$(call begin,LINK)
	$(CC) $(LINK_FLAGS) $(call group,$^) $(TEST_LIBS) -o $@

.PHONY: check-callers check-abi abi
check: check-callers check-abi
check-callers: $(CALLERS)
	for caller in $^; do $$caller || exit 1; done

# ---- The binary interface. packaging/abi.txt shows each change of it in a commit's diff.

$(BUILD)/abi.txt: packaging/abi.py include/gridtune.h $(SHARED_LIBRARY) tests/release/abi_breaks.py
	$(call begin,GEN)
	python3 $< $(SHARED_LIBRARY) $(CC) -Iinclude $(CUDA_CFLAGS) >$@
	python3 tests/release/abi_breaks.py tests/release/1.0/abi.txt $@

abi: $(BUILD)/abi.txt
	cp $< packaging/abi.txt

check-abi: $(BUILD)/abi.txt
	python3 -B -m unittest discover --quiet tests/release
	diff -u packaging/abi.txt $< || { echo "The interface has grown: run 'make abi'." >&2; exit 1; }
