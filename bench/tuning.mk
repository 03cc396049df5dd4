BENCHES += $(BUILD)/bench/tuning

$(BUILD)/bench/tuning: $(BUILD)/obj/bench/tuning.cu.o $(STATIC_LIBRARY)
	$(call begin,LINK)
	$(CXX) $(LINK_FLAGS) $^ $(LIBS) -o $@
