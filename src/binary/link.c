#include "binary/link.h"

#include "binary/cubin.h"
#include "binary/link_text.h"
#include "ptx/token.h"

#include <stdio.h>

typedef struct gt_object {
    struct gt_object *next;
    gt_span image;
    char suffix[2];
    int source_arch;
    gt_cubin_symbols cubin;

    /* Read when a kernel first needs it. */
    bool is_read;
    const char *options; /* NULL if it has no PTX */
    gt_origin origin;
    gt_ptx_module module;
    size_t *last_link; /* to have taken each function, and then each variable */
    size_t links;      /* of the first object: how many there have been */
} gt_object;

typedef struct linker {
    gt_heap *heap;
    gt_objects *objects;
    const gt_cubin_symbols *running;
    size_t number;
    gt_object *home; /* the kernel's */
    gt_link_piece *first, *last;
    gt_linked *linked;
} linker;

/* ---- Objects ---- */

gridtune_status gt_objects_add_unpacked(gt_objects *objects, gt_span image,
                                        const gt_image_entry *entry, const gt_elf *cubin)
{
    gt_object *added = gt_heap_array(objects->heap, 1, sizeof *added);
    if (!added)
        return gt_no_memory();
    *added = (gt_object){
        .image = image, .suffix = {entry->suffix[0]}, .source_arch = gt_cubin_source_arch(cubin)};
    GT_TRY(gt_symbols_read(objects->heap, cubin, &added->cubin));
    *(objects->last ? &objects->last->next : &objects->first) = added;
    objects->last = added;
    return GRIDTUNE_OK;
}

gridtune_status gt_objects_add(gt_span image, void *user)
{
    gt_objects *objects = user;
    gt_image_entry entry;
    gt_span bytes;
    gt_elf cubin;
    objects->has_lto |= gt_image_has_lto(image);
    if (!gt_image_running(image, objects->arch, &entry) || entry.ptx || entry.is_unknown)
        return GRIDTUNE_OK;
    GT_TRY(gt_image_unpack(objects->heap, &entry, &bytes));
    GT_TRY(gt_cubin_open(bytes, &cubin));
    return gt_objects_add_unpacked(objects, image, &entry, &cubin);
}

const char *gt_whole_program_options(gt_heap *heap, gt_span options, bool *is_relocatable)
{
    char *kept = gt_span_string(heap, options), *end = kept, *rest;
    *is_relocatable = false;
    for (char *word = kept ? strtok_r(kept, " ", &rest) : NULL; word;
         word = strtok_r(NULL, " ", &rest)) {
        size_t length = strlen(word);
        if (strcmp(word, "--compile-only") == 0 || strcmp(word, "-c") == 0) {
            *is_relocatable = true;
            continue;
        }
        if (end > kept)
            *end++ = ' ';
        end = (char *)memmove(end, word, length) + length;
    }
    if (end)
        *end = '\0';
    return kept;
}

static gridtune_status read_ptx(gt_heap *heap, gt_object *object)
{
    gt_image_entry entry;
    gt_span text;
    if (object->is_read ||
        !gt_image_nearest_ptx(object->image, object->source_arch, object->suffix, &entry))
        return GRIDTUNE_OK;
    GT_TRY(gt_image_unpack(heap, &entry, &text));
    GT_TRY(gt_ptx_read(heap, text, &object->module));
    if (!gt_image_is_for(&entry, object->source_arch, object->suffix))
        object->origin.other_arch = object->module.arch ? object->module.arch : entry.arch;
    object->last_link = gt_heap_array(
        heap, object->module.function_count + object->module.variable_count, sizeof(size_t));
    object->options = gt_whole_program_options(heap, entry.options, &object->origin.is_relocatable);
    object->is_read = object->last_link && object->options;
    return object->is_read ? GRIDTUNE_OK : gt_no_memory();
}

gridtune_status gt_advise_ptx(const char *trouble, int arch, const char *suffix)
{
    return gt_fail(
        GRIDTUNE_ERROR_INVALID,
        "%s; build with NVCC_APPEND_FLAGS='-gencode arch=compute_%d%s,code=compute_%d%s'", trouble,
        arch, suffix, arch, suffix);
}

/* How well an object serves, where several have the same code. */
static int rank_of(const gt_object *object)
{
    gt_image_entry entry;
    if (!gt_image_nearest_ptx(object->image, object->source_arch, object->suffix, &entry))
        return 0;
    return 1 + gt_image_is_for(&entry, object->source_arch, object->suffix);
}

/* Each file that uses a template has a copy, perhaps built with other flags, and the linker has
 * kept one. NULL if none is the one that runs. */
static gridtune_status find_definer(linker *state, gt_span name, gt_object **found)
{
    *found = NULL;
    for (gt_object *object = state->objects->first; object; object = object->next) {
        const gt_elf_symbol *function = gt_function_named(&object->cubin, name);
        bool could = false;
        if (function && (ELF64_ST_BIND(function->entry.st_info) != STB_LOCAL || !state->home))
            GT_TRY(gt_could_link(&object->cubin, state->running, name, &could));
        if (!could)
            continue;
        if (*found &&
            gt_function_digest(&object->cubin, function) !=
                gt_function_digest(&(*found)->cubin, gt_function_named(&(*found)->cubin, name)))
            return gt_fail(GRIDTUNE_ERROR_INVALID,
                           "needs %.*s, which several source files define differently",
                           GT_SPAN(name));
        if (!*found || object == state->home ||
            (*found != state->home && rank_of(object) > rank_of(*found)))
            *found = object;
    }
    return *found ? read_ptx(state->objects->heap, *found) : GRIDTUNE_OK;
}

/* ---- What the kernel reaches ---- */

/* `*piece` is NULL if it was there already. */
static gridtune_status add_piece(linker *state, gt_object *object, size_t index,
                                 gt_link_piece **piece)
{
    *piece = NULL;
    if (object->last_link[index] == state->number)
        return GRIDTUNE_OK;
    object->last_link[index] = state->number;
    if (!(*piece = gt_heap_array(state->heap, 1, sizeof **piece)))
        return gt_no_memory();
    (*piece)->module = &object->module;
    (*piece)->object = object;
    *(state->last ? &state->last->next : &state->first) = *piece;
    state->last = *piece;
    return GRIDTUNE_OK;
}

static bool is_private(const gt_object *object, gt_span name)
{
    const gt_elf_symbol *function = gt_function_named(&object->cubin, name);
    return !function || ELF64_ST_BIND(function->entry.st_info) == STB_LOCAL;
}

static gridtune_status add_function(linker *state, gt_object *object,
                                    const gt_ptx_function *function)
{
    gt_link_piece *piece;
    GT_TRY(add_piece(state, object, (size_t)(function - object->module.functions), &piece));
    if (!piece)
        return GRIDTUNE_OK;
    piece->function = function;
    piece->is_private = function->body.data && is_private(object, function->name);
    gt_origin *origin = &state->linked->origin;
    origin->other_arch = origin->other_arch ? origin->other_arch : object->origin.other_arch;
    return GRIDTUNE_OK;
}

/* A variant is one module, with one set of options. */
static gridtune_status check_callee(const linker *state, const gt_object *object, gt_span name)
{
    const gt_object *home = state->home;
    char trouble[128];
    if (!object->is_read) {
        snprintf(trouble, sizeof trouble, "calls %.*s, whose file has no PTX",
                 (int)(name.size < 80 ? name.size : 80), name.data);
        return gt_advise_ptx(trouble, object->source_arch, object->suffix);
    }
    if (strcmp(object->options, home->options) != 0 || object->source_arch != home->source_arch ||
        object->suffix[0] != home->suffix[0] || object->module.debug != home->module.debug)
        return gt_fail(GRIDTUNE_ERROR_INVALID,
                       "calls %.*s, whose file was built with other options for ptxas",
                       GT_SPAN(name));
    return GRIDTUNE_OK;
}

/* What the running cubin lacks is the driver's, or is called from code that ptxas has dropped. */
static gridtune_status reach_function(linker *state, gt_object *object,
                                      const gt_ptx_function *function)
{
    gt_span name = function->name;
    if (!object->origin.is_relocatable || !gt_function_named(state->running, name) ||
        (function->body.data && is_private(object, name)))
        return add_function(state, object, function);
    for (const gt_link_piece *piece = state->first; piece; piece = piece->next)
        if (piece->function && !piece->is_private && gt_span_equal(piece->function->name, name))
            return GRIDTUNE_OK;
    gt_object *definer;
    GT_TRY(find_definer(state, name, &definer));
    if (definer)
        GT_TRY(check_callee(state, definer, name));
    function = definer ? gt_ptx_function_named(&definer->module, name) : NULL;
    return function ? add_function(state, definer, function)
                    : gt_fail(GRIDTUNE_ERROR_INVALID, "calls %.*s, which is in no file's PTX",
                              GT_SPAN(name));
}

/* A variant finds a variable by its name. */
static gridtune_status find_size(const linker *state, const gt_ptx_variable *variable, size_t *size)
{
    size_t count;
    const gt_elf_symbol *symbol = gt_symbol_named(state->running, variable->name, &count);
    *size = symbol && symbol->entry.st_size ? symbol->entry.st_size : variable->size;
    if (count == 1 && (!variable->size || variable->size == *size))
        return GRIDTUNE_OK;
    return gt_fail(GRIDTUNE_ERROR_INVALID, "uses the variable %.*s, %s", GT_SPAN(variable->name),
                   count > 1 ? "whose name several source files have"
                             : "which is not the same in the code that runs");
}

/* Otherwise it is the launch's dynamic shared memory. */
static bool is_defined_elsewhere(const linker *state, const gt_ptx_variable *variable)
{
    for (const gt_object *object = state->objects->first; object; object = object->next) {
        const gt_elf_symbol *symbol = gt_symbol_named(&object->cubin, variable->name, NULL);
        if (symbol && symbol->entry.st_shndx != SHN_UNDEF && symbol->entry.st_size)
            return true;
    }
    return false;
}

static gridtune_status add_variable(linker *state, gt_object *object,
                                    const gt_ptx_variable *variable)
{
    const gt_ptx_module *module = &object->module;
    gt_link_piece *piece;
    GT_TRY(add_piece(state, object, module->function_count + (size_t)(variable - module->variables),
                     &piece));
    if (!piece)
        return GRIDTUNE_OK;
    piece->variable = variable;
    piece->size = variable->size;
    piece->is_private = gt_link_is_copied(variable) && !gt_link_is_visible(variable);
    if (variable->space == GT_PTX_SHARED && variable->external && !variable->size &&
        is_defined_elsewhere(state, variable))
        return gt_fail(GRIDTUNE_ERROR_INVALID, "uses the shared array %.*s of another file",
                       GT_SPAN(variable->name));
    return gt_link_is_copied(variable) || variable->space == GT_PTX_OTHER
               ? GRIDTUNE_OK
               : find_size(state, variable, &piece->size);
}

static gridtune_status reach_from(linker *state, gt_object *object, gt_span body)
{
    for (gt_lexer lexer = gt_lexer_of(body); lexer.token.size;) {
        gt_span name = gt_link_take_name(&lexer);
        const gt_ptx_function *function =
            name.size ? gt_ptx_function_named(&object->module, name) : NULL;
        const gt_ptx_variable *variable =
            name.size ? gt_ptx_variable_named(&object->module, name) : NULL;
        if (function)
            GT_TRY(reach_function(state, object, function));
        else if (variable)
            GT_TRY(add_variable(state, object, variable));
    }
    return GRIDTUNE_OK;
}

/* In a whole program the instructions hold the places of constants, and of dynamic shared memory,
 * which depend on the module's other variables of those kinds. */
static gridtune_status add_neighbours(linker *state)
{
    const gt_ptx_module *module = &state->home->module;
    for (size_t i = 0; i < module->variable_count; i++) {
        const gt_ptx_variable *variable = &module->variables[i];
        if (variable->space == GT_PTX_CONST
                ? !!gt_symbol_named(state->running, variable->name, NULL)
                : variable->space == GT_PTX_SHARED && variable->external)
            GT_TRY(add_variable(state, state->home, variable));
    }
    return GRIDTUNE_OK;
}

/* ---- The kernel ---- */

static gridtune_status check_figures(const linker *state, const gt_ptx_function *kernel)
{
    gt_figures figures =
        gt_function_figures(state->running, gt_function_named(state->running, kernel->name));
    uint64_t parameters = 0;
    for (size_t i = 0, end = 0; i < kernel->parameter_count; i++)
        parameters += gt_parameter_hash(gt_ptx_place(&kernel->parameters[i], &end),
                                        kernel->parameters[i].size);
    if (parameters == figures.parameters && kernel->max_threads == figures.max_threads)
        return GRIDTUNE_OK;
    char trouble[96];
    snprintf(trouble, sizeof trouble, "has PTX only for sm_%d, with other %s",
             state->home->origin.other_arch,
             parameters == figures.parameters ? "launch bounds" : "parameters");
    return gt_advise_ptx(trouble, state->home->source_arch, state->home->suffix);
}

static gridtune_status add_kernel(linker *state, gt_span symbol)
{
    gt_object *home;
    GT_TRY(find_definer(state, symbol, &home));
    if (!home)
        return GRIDTUNE_OK;
    const gt_ptx_function *kernel =
        home->is_read ? gt_ptx_function_named(&home->module, symbol) : NULL;
    if (!kernel || !kernel->kernel || !kernel->body.data)
        return gt_advise_ptx("has no PTX", home->source_arch, home->suffix);
    state->home = home;
    state->number = ++state->objects->first->links;
    state->linked->options = home->options;
    state->linked->origin.is_relocatable = home->origin.is_relocatable;
    if (home->origin.other_arch)
        GT_TRY(check_figures(state, kernel));
    GT_TRY(add_function(state, home, kernel));
    return home->origin.is_relocatable ? GRIDTUNE_OK : add_neighbours(state);
}

/* In a whole program, a kernel's section holds what it calls. */
static uint64_t digest_of_pieces(const linker *state)
{
    uint64_t sum = 0;
    for (const gt_link_piece *piece = state->first; piece; piece = piece->next) {
        const gt_cubin_symbols *cubin = &piece->object->cubin;
        const gt_elf_symbol *function = piece->function && piece->function->body.data
                                            ? gt_function_named(cubin, piece->function->name)
                                            : NULL;
        if (function && (piece == state->first || state->home->origin.is_relocatable))
            sum += gt_function_digest(cubin, function);
    }
    return sum;
}

uint64_t gt_linked_digest(const gt_cubin_symbols *built)
{
    uint64_t sum = 0;
    for (const gt_elf_symbol *symbol = built->sorted; symbol < built->sorted + built->count;
         symbol++) {
        bool counts = built->elf.header.e_type == ET_REL ? !gt_cubin_is_routine(symbol)
                                                         : gt_cubin_is_kernel(symbol);
        if (counts && gt_function_named(built, symbol->name) == symbol)
            sum += gt_function_digest(built, symbol);
    }
    return sum;
}

/* Numbers the objects as they are first used, so that the text is the same from fewer of them. */
static gridtune_status list_objects(linker *state)
{
    size_t count = 0, most = 0;
    for (const gt_link_piece *piece = state->first; piece; piece = piece->next)
        most++;
    gt_span *used = gt_heap_array(state->heap, most, sizeof *used);
    if (!used)
        return gt_no_memory();
    for (gt_link_piece *piece = state->first; piece; piece = piece->next) {
        while (piece->file < count && used[piece->file].data != piece->object->image.data)
            piece->file++;
        count += piece->file == count;
        used[piece->file] = piece->object->image;
    }
    state->linked->objects = used;
    state->linked->object_count = count;
    return GRIDTUNE_OK;
}

gridtune_status gt_link(gt_heap *heap, gt_objects *objects, const gt_cubin_symbols *running,
                        gt_span symbol, gt_linked *linked)
{
    linker state = {heap, objects, running, .linked = linked};
    *linked = (gt_linked){0};
    GT_TRY(add_kernel(&state, symbol));
    if (!state.home)
        return GRIDTUNE_OK;
    for (const gt_link_piece *piece = state.first; piece; piece = piece->next)
        if (piece->function)
            GT_TRY(reach_from(&state, piece->object, piece->function->body));
    GT_TRY(list_objects(&state));
    linked->origin.digest = linked->origin.other_arch ? digest_of_pieces(&state) : 0;
    char target[24];
    snprintf(target, sizeof target, "sm_%d%s", state.home->source_arch, state.home->suffix);
    return gt_link_write(heap, state.first, target, linked->origin.is_relocatable, &linked->ptx);
}
