#include "binary/host_binary.h"

#include "binary/image.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#define WRAPPERS_SECTION ".nvFatBinSegment"

static bool is_loaded(const struct dl_phdr_info *info, uintptr_t address, size_t size)
{
    for (int i = 0; i < info->dlpi_phnum; i++) {
        const Elf64_Phdr *segment = &info->dlpi_phdr[i];
        uintptr_t offset = address - (info->dlpi_addr + segment->p_vaddr);
        if (segment->p_type == PT_LOAD && offset < segment->p_memsz &&
            size <= segment->p_memsz - offset)
            return true;
    }
    return false;
}

static int match_binary(struct dl_phdr_info *info, size_t size, void *user)
{
    gt_host_binary *found = user;
    (void)size;
    found->info = *info;
    return is_loaded(info, (uintptr_t)found->address, 1);
}

/* An executable that is not position-independent knows a shared library's kernel by a stub of its
 * own, so that address would name the wrong binary. */
static const void *definition_of(const void *host)
{
    Dl_info info;
    const Elf64_Sym *symbol = NULL;
    struct link_map *map = NULL;
    if (!dladdr1(host, &info, (void **)&symbol, RTLD_DL_SYMENT) || !symbol ||
        symbol->st_shndx != SHN_UNDEF || !dladdr1(host, &info, (void **)&map, RTLD_DL_LINKMAP))
        return host;
    for (map = map->l_next; map; map = map->l_next) {
        void *library = dlopen(map->l_name, RTLD_LAZY | RTLD_NOLOAD);
        if (!library)
            continue;
        const void *definition = dlsym(library, info.dli_sname);
        dlclose(library);
        if (definition)
            return definition;
    }
    return NULL;
}

gridtune_status gt_host_locate(const void *host, gt_host_binary *found)
{
    found->address = host;
    bool located = dl_iterate_phdr(match_binary, found);
    if (located && found->info.dlpi_addr == 0) {
        found->address = definition_of(host);
        located = found->address && dl_iterate_phdr(match_binary, found);
    }
    return located ? GRIDTUNE_OK
                   : gt_fail(GRIDTUNE_ERROR_CACHE, "cannot find the binary that holds its code");
}

/* The loader keeps the name that it was given, which may be relative to a directory that the
 * program has left. The system knows the file's whole path. */
static const char *path_of(const gt_host_binary *found, char path[PATH_MAX])
{
    const char *name = found->info.dlpi_name;
    if (!name[0] || name[0] == '/')
        return name[0] ? name : "/proc/self/exe";
    FILE *maps = fopen("/proc/self/maps", "re");
    while (maps && fgets(path, PATH_MAX, maps)) {
        char *rest;
        uintptr_t start = strtoull(path, &rest, 16), address = (uintptr_t)found->address;
        if (*rest == '-' && start <= address && address < strtoull(rest + 1, NULL, 16) &&
            strchr(path, '/')) {
            path[strcspn(path, "\n")] = '\0';
            name = strchr(path, '/');
            break;
        }
    }
    if (maps)
        fclose(maps);
    return name;
}

/* The file may have been replaced since it was loaded. */
static bool is_the_loaded_file(const gt_elf *elf, const struct dl_phdr_info *info)
{
    gt_span segments;
    size_t size = info->dlpi_phnum * sizeof *info->dlpi_phdr;
    return gt_span_part(elf->file, elf->header.e_phoff, size, &segments) &&
           memcmp(segments.data, info->dlpi_phdr, size) == 0;
}

gridtune_status gt_host_unreadable(const gt_host_binary *found)
{
    char buffer[PATH_MAX];
    return gt_fail(GRIDTUNE_ERROR_CACHE, "cannot read the device code of %s",
                   path_of(found, buffer));
}

gridtune_status gt_host_open(const gt_host_binary *found, gt_elf *elf)
{
    char buffer[PATH_MAX];
    gt_span file;
    if (gt_map_file(path_of(found, buffer), &file) && gt_elf_open(file, elf) &&
        is_the_loaded_file(elf, &found->info))
        return GRIDTUNE_OK;
    gt_unmap_file(file);
    return gt_host_unreadable(found);
}

gt_span gt_host_section(const gt_host_binary *found, const gt_elf *elf, const char *name)
{
    Elf64_Shdr section = gt_elf_section_named(elf, name).header;
    uintptr_t start = found->info.dlpi_addr + section.sh_addr;
    if (!section.sh_size || !is_loaded(&found->info, start, section.sh_size))
        return (gt_span){0};
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): the loader gives addresses as integers. */
    return (gt_span){(const char *)start, section.sh_size};
}

gt_span gt_host_wrapped_code(const gt_host_binary *found, const gt_elf *elf)
{
    gt_span wrappers = gt_host_section(found, elf, WRAPPERS_SECTION), code = {0},
            objects = gt_host_section(found, elf, GT_OBJECTS_SECTION);
    const char *end = NULL;
    for (gt_image_wrapper wrapper; gt_image_next_wrapper(&wrappers, &wrapper);) {
        if ((uintptr_t)wrapper.fatbin - (uintptr_t)objects.data < objects.size ||
            !is_loaded(&found->info, (uintptr_t)wrapper.fatbin, sizeof(Elf64_Ehdr)))
            continue;
        gt_span image = gt_image_at(wrapper.fatbin);
        code.data = code.data && code.data < image.data ? code.data : image.data;
        end = end && end > image.data + image.size ? end : image.data + image.size;
    }
    code.size = end ? (size_t)(end - code.data) : 0;
    return is_loaded(&found->info, (uintptr_t)code.data, code.size) ? code : (gt_span){0};
}

static bool was_linked(gt_span wrappers, gt_span image)
{
    for (gt_image_wrapper wrapper; gt_image_next_wrapper(&wrappers, &wrapper);)
        if (wrapper.fatbin == image.data && wrapper.version == GT_WRAPPER_OF_LINKED_CODE)
            return true;
    return false;
}

gt_span gt_host_objects(gt_span image)
{
    gt_host_binary found = {.address = image.data};
    gt_elf elf;
    gt_span objects = {0};
    if (!dl_iterate_phdr(match_binary, &found) || gt_host_open(&found, &elf) != GRIDTUNE_OK)
        return objects;
    if (was_linked(gt_host_section(&found, &elf, WRAPPERS_SECTION), image))
        objects = gt_host_section(&found, &elf, GT_OBJECTS_SECTION);
    gt_unmap_file(elf.file);
    return objects;
}
