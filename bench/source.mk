# A matrix product from source, beside Kernel Tuner. It needs a GPU; source.py drives it.

BENCHES += $(BUILD)/bench/source

$(BUILD)/bench/source: $(BUILD)/obj/bench/source.c.o $(STATIC_LIBRARY)
	$(call begin,LINK)
	$(CC) $(LINK_FLAGS) $^ $(LIBS) -o $@

BENCHES += $(BUILD)/bench/constraints

$(BUILD)/bench/constraints: $(BUILD)/obj/bench/constraints.c.o $(CORE)
	$(call begin,LINK)
	$(CC) $(LINK_FLAGS) $^ -lm -o $@
