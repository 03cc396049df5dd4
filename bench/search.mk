# Benchmarks of the search. They replay recordings or synthetic landscapes, and need no GPU.

SEARCH_BENCHES := $(addprefix $(BUILD)/bench/,search_quality search_builds search_scale ranks)
BENCHES += $(SEARCH_BENCHES)

$(SEARCH_BENCHES): $(BUILD)/bench/%: $(BUILD)/obj/bench/%.c.o \
		$(BUILD)/obj/bench/search_runs.c.o $(TOOL) $(CORE)
	$(call begin,LINK)
	$(CC) $(LINK_FLAGS) $^ -ljansson -lm -o $@

# Records the sweeps that they replay, on a GPU.
BENCHES += $(BUILD)/bench/search_record

$(BUILD)/bench/search_record: $(BUILD)/obj/bench/search_record.cu.o $(STATIC_LIBRARY)
	$(call begin,LINK)
	$(CXX) $(LINK_FLAGS) $^ $(LIBS) -o $@
