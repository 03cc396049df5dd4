BENCHES += $(BUILD)/bench/intercept

$(BUILD)/bench/intercept: $(BUILD)/obj/bench/intercept.cu.o
	$(call begin,LINK)
	$(CXX) $(LINK_FLAGS) $^ $(CUDA_LIBS) -o $@
