# The examples link the libraries as a user's program would. `make examples` leaves them in
# $(BUILD)/examples; the MPI one is built by `make check-mpi`.

EXAMPLES := $(addprefix $(BUILD)/examples/,tune_once production tune_once_cpp solver lennard_jones \
	unedited)
ALLPAIRS := $(BUILD)/obj/examples/allpairs.cu.o

.PHONY: examples
examples: $(EXAMPLES)

# With these, nvcc's host code needs no C++ runtime, and the C examples link as C.
$(ALLPAIRS): private CU_FLAGS += -Xcompiler -fno-exceptions,-fno-threadsafe-statics

$(BUILD)/examples/tune_once: $(BUILD)/obj/examples/tune_once.c.o $(ALLPAIRS) $(STATIC_LIBRARY)
	$(call begin,LINK)
	$(CC) $(LINK_FLAGS) $^ $(LIBS) -o $@

# This one has its own static CUDA runtime, and the shared library another.
$(BUILD)/examples/production: $(BUILD)/obj/examples/production.c.o $(ALLPAIRS) $(SHARED_LIBRARY)
	$(call begin,LINK)
	$(CC) $(LINK_FLAGS) $^ -Wl,-rpath,'$$ORIGIN/../lib' -lm $(CUDA_LIBS) -o $@

$(BUILD)/examples/unedited: $(BUILD)/obj/examples/unedited.cu.o
	$(call begin,LINK)
	$(CXX) $(LINK_FLAGS) $^ $(CUDA_LIBS) -o $@

$(BUILD)/examples/tune_once_cpp: $(ALLPAIRS)
$(BUILD)/examples/%: $(BUILD)/obj/examples/%.cu.o $(SHARED_LIBRARY)
	$(call begin,LINK)
	$(CXX) $(LINK_FLAGS) $^ -Wl,-rpath,'$$ORIGIN/../lib' $(CUDA_LIBS) -o $@

MPI_CFLAGS = $(patsubst -I%,-isystem %,$(shell pkg-config --cflags mpi-c))
MPI_LIBS = $(shell pkg-config --libs mpi-c)

$(BUILD)/obj/examples/ranks.c.o: private C_FLAGS += $(MPI_CFLAGS)
$(BUILD)/examples/ranks: $(BUILD)/obj/examples/ranks.c.o $(ALLPAIRS) $(STATIC_LIBRARY)
	$(call begin,LINK)
	$(CC) $(LINK_FLAGS) $^ $(MPI_LIBS) $(LIBS) -o $@
