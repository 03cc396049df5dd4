# Benchmarks of the library on a GPU. They link it as a user's program would.

LIBRARY_BENCHES := $(BUILD)/bench/serving $(BUILD)/bench/timing
BENCHES += $(LIBRARY_BENCHES)

$(BUILD)/bench/serving: private LINK_FLAGS += -Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc
$(LIBRARY_BENCHES): $(BUILD)/bench/%: $(BUILD)/obj/bench/%.cu.o $(STATIC_LIBRARY)
	$(call begin,LINK)
	$(CXX) $(LINK_FLAGS) $^ $(LIBS) -o $@
