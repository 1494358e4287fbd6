/*
 * The stubs come before every library in the loader's search. But a name such as cuLaunchKernel
 * need not mean the driver's call: a library that loads the driver itself often has a pointer or a
 * function of that name. So before any constructor runs, the references that would not have reached
 * the driver are bound to what they would have reached.
 */
#include <stdint.h>
#include <sys/auxv.h>
#include <sys/mman.h>

#include "tools/dropin/cuda/preload/libraries.h"

struct library {
    uintptr_t inside; /* The address by which it is found. */
    uintptr_t base;
    const struct link_map *map;
    const Elf64_Dyn *dynamic;
    uintptr_t relro_from, relro_to; /* The pages that were made read-only after relocation. */
    const Elf64_Sym *symbols;
    const char *strings;
    unsigned long long loads; /* Of any library, so far. */
};

static const struct link_map *last_at_start; /* Any later library came by dlopen. */

static void *pointer(uintptr_t address)
{
    return (void *)address; // NOLINT(performance-no-int-to-ptr)
}

static uintptr_t page_of(uintptr_t address)
{
    return address & -getauxval(AT_PAGESZ);
}

static int find_library(struct dl_phdr_info *object, size_t size, void *argument)
{
    struct library *wanted = argument;
    struct library found = {.base = object->dlpi_addr, .loads = object->dlpi_adds};
    bool holds = false;
    (void)size;
    for (int i = 0; i < object->dlpi_phnum; i++) {
        const Elf64_Phdr *segment = &object->dlpi_phdr[i];
        uintptr_t start = found.base + segment->p_vaddr;
        if (segment->p_type == PT_LOAD) {
            holds |= wanted->inside - start < segment->p_memsz;
        } else if (segment->p_type == PT_DYNAMIC) {
            found.dynamic = pointer(start);
        } else if (segment->p_type == PT_GNU_RELRO) {
            found.relro_from = page_of(start);
            found.relro_to = page_of(start + segment->p_memsz);
        }
    }
    if (holds)
        *wanted = found;
    return holds;
}

static uintptr_t dynamic_value(const struct library *library, int64_t tag)
{
    for (const Elf64_Dyn *entry = library->dynamic; entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == tag)
            return entry->d_un.d_val;
    return 0;
}

/* The loader adds the base itself, unless the section is read-only. */
static void *dynamic_pointer(const struct library *library, int64_t tag)
{
    uintptr_t address = dynamic_value(library, tag);
    return pointer(address < library->base ? library->base + address : address);
}

static bool needs(const struct link_map *map, const char *name)
{
    const struct library library = {.base = map->l_addr, .dynamic = map->l_ld};
    const char *strings = dynamic_pointer(&library, DT_STRTAB);
    for (const Elf64_Dyn *entry = library.dynamic; entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == DT_NEEDED && strcmp(file_name(strings + entry->d_un.d_val), name) == 0)
            return true;
    return false;
}

/* The library that it came in with, or else itself. NULL if it did not come by dlopen. */
static const struct link_map *parent_of(const struct link_map *library)
{
    const char *name = file_name(library->l_name);
    const struct link_map *parent = library;
    for (const struct link_map *each = last_at_start->l_next; each; each = each->l_next) {
        if (each == library)
            return parent;
        if (strcmp(file_name(each->l_name), name) == 0)
            parent = library; /* The need was for another file of that name. */
        else if (parent == library && needs(each, name))
            parent = each;
    }
    return NULL;
}

/* What dlopen was asked for. The others that came in with it follow it in the loader's list. */
static const struct link_map *root_of(const struct link_map *library)
{
    for (const struct link_map *child = NULL; library && library != child;
         library = parent_of(child))
        child = library;
    return library;
}

/* The loader searches this after the global one. */
static void *find_in_local_scope(const struct library *library, const char *name)
{
    const struct link_map *root = root_of(library->map);
    void *handle = root ? next_dlopen()(root->l_name, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    void *found = handle ? dlsym(handle, name) : NULL;
    if (handle)
        dlclose(handle);
    return found;
}

static bool is_stub_name(const char *name)
{
    if (name[0] != 'c' || name[1] != 'u')
        return false;
    const char *const *each = stub_names;
    while (*each && strcmp(name, *each) != 0)
        each++;
    return *each;
}

/* The stub, if that is what the loader finds first by this name; or NULL. */
static void *stub_named(const char *name)
{
    void *first = dlsym(RTLD_DEFAULT, name);
    return first && library_at(first) == library_at(stub_names) ? first : NULL;
}

static void *own_definition(const struct library *library, const Elf64_Sym *symbol)
{
    return symbol->st_shndx == SHN_UNDEF ? NULL : pointer(library->base + symbol->st_value);
}

/* What the loader would have found but for the stub, which stands for the driver; or NULL. */
static void *meaning_of(const struct library *library, const Elf64_Sym *symbol, void *stub)
{
    const char *name = library->strings + symbol->st_name;
    void *found = dlsym(RTLD_NEXT, name);
    if (!found)
        found = find_in_local_scope(library, name);
    if (!found)
        found = own_definition(library, symbol);
    dlerror(); /* The program must not find our misses there. */
    const struct link_map *home = found ? library_at(found) : NULL;
    return home && names_driver(home->l_name) ? stub : found;
}

static void store(const struct library *library, void *slot, void *value)
{
    uintptr_t address = (uintptr_t)slot;
    bool is_read_only = address >= library->relro_from && address < library->relro_to;
    void *relro = pointer(library->relro_from);
    size_t size = library->relro_to - library->relro_from;
    if (is_read_only && mprotect(relro, size, PROT_READ | PROT_WRITE) != 0)
        return;
    memcpy(slot, (const void *)&value, sizeof value);
    if (is_read_only)
        mprotect(relro, size, PROT_READ);
}

static void rebind(const struct library *library, const Elf64_Sym *symbol, void *slot,
                   bool may_be_lazy)
{
    void *stub = stub_named(library->strings + symbol->st_name), *bound;
    if (!stub)
        return;
    memcpy((void *)&bound, slot, sizeof bound);
    /* A call that is not yet bound leads back into the library's own linkage table. */
    bool is_unbound = may_be_lazy && bound != own_definition(library, symbol) &&
                      library_at(bound) == library_at(slot);
    void *meant = bound == stub || is_unbound ? meaning_of(library, symbol, stub) : stub;
    /* A weak reference is how a program asks whether it was linked with the driver. */
    bool may_be_null = !may_be_lazy && ELF64_ST_BIND(symbol->st_info) == STB_WEAK;
    if (meant != stub && (meant || may_be_null))
        store(library, slot, meant);
}

/* A program has its own copy of a library's variable, and the loader filled that from the stub. */
static void refill_copy(const struct library *program, const Elf64_Sym *symbol, void *copy)
{
    void *const *original = meaning_of(program, symbol, NULL);
    if (original && symbol->st_size == sizeof *original && !*(void **)copy)
        store(program, copy, *original);
}

static void rebind_table(const struct library *library, int64_t table_tag, int64_t size_tag,
                         size_t first)
{
    const Elf64_Rela *table = dynamic_pointer(library, table_tag);
    size_t count = dynamic_value(library, size_tag) / sizeof *table;
    for (size_t i = first; i < count; i++) {
        const Elf64_Sym *symbol = &library->symbols[ELF64_R_SYM(table[i].r_info)];
        void *slot = pointer(library->base + table[i].r_offset);
        if (!is_stub_name(library->strings + symbol->st_name))
            continue;
        if (!library->map->l_prev && table[i].r_offset == symbol->st_value)
            refill_copy(library, symbol, slot);
        else
            rebind(library, symbol, slot, table_tag == DT_JMPREL);
    }
}

static void rebind_library(const struct link_map *map)
{
    struct library library = {.inside = (uintptr_t)map->l_ld};
    if (names_driver(map->l_name) || !dl_iterate_phdr(find_library, &library) || !library.dynamic)
        return;
    library.map = map;
    library.symbols = dynamic_pointer(&library, DT_SYMTAB);
    library.strings = dynamic_pointer(&library, DT_STRTAB);
    /* The relative relocations come first, and name no symbol. */
    rebind_table(&library, DT_RELA, DT_RELASZ, dynamic_value(&library, DT_RELACOUNT));
    rebind_table(&library, DT_JMPREL, DT_PLTRELSZ, 0);
}

/* Backwards, as the program's copies are filled from its libraries. */
static void rebind_program(void)
{
    for (const struct link_map *each = library_at(stub_names); each; each = each->l_next)
        last_at_start = each;
    for (const struct link_map *each = last_at_start; each; each = each->l_prev)
        rebind_library(each);
}

/* Only a library that came by dlopen starts under the loader's lock, which guards the later list.
 */
static const struct link_map *find_opened(const Elf64_Dyn *dynamic)
{
    for (const struct link_map *each = last_at_start; each; each = each->l_prev)
        if (each->l_ld == dynamic)
            return NULL;
    const struct link_map *each = last_at_start;
    while (each && each->l_ld != dynamic)
        each = each->l_next;
    return each;
}

/* The C library's start-up code calls this, if anything defines it, as each library's first act. */
EXPORT void library_starts(void) __asm__("__gmon_start__");

/* A constructor may call into a library that has yet to start, so the first call serves them all.
 */
void library_starts(void)
{
    static unsigned long long loads_seen;
    if (!last_at_start)
        rebind_program();
    struct library caller = {.inside = (uintptr_t)__builtin_return_address(0)};
    const struct link_map *opened =
        dl_iterate_phdr(find_library, &caller) ? find_opened(caller.dynamic) : NULL;
    if (!opened || caller.loads == loads_seen)
        return;
    loads_seen = caller.loads;
    for (const struct link_map *each = root_of(opened); each; each = each->l_next)
        rebind_library(each);
}
