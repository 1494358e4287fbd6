/*
 * The stubs come before every library in the loader's search. But a name such as cuLaunchKernel
 * need not mean the driver's call: a library that loads the driver itself often has a pointer or a
 * function of that name. So before each library's constructors run, its references that would not
 * have reached the driver are bound to what they would have reached.
 */
#include <stdint.h>
#include <sys/auxv.h>
#include <sys/mman.h>

#include "tools/dropin/cuda/preload/libraries.h"

struct library {
    uintptr_t inside; /* The address by which it is found. */
    uintptr_t base;
    const char *path;
    const Elf64_Dyn *dynamic;
    uintptr_t relro_from, relro_to; /* The pages that were made read-only after relocation. */
    const Elf64_Sym *symbols;
    const char *strings;
};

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
    struct library found = {.base = object->dlpi_addr, .path = object->dlpi_name};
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

static bool is_linked_to_driver(const struct library *library)
{
    for (const Elf64_Dyn *entry = library->dynamic; entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == DT_NEEDED && names_driver(library->strings + entry->d_un.d_val))
            return true;
    return false;
}

/* The stub, if that is what the loader finds first by this name; or NULL. */
static void *stub_named(const char *name)
{
    if (name[0] != 'c' || name[1] != 'u')
        return NULL;
    for (const char *const *each = stub_names; *each; each++) {
        void *first = strcmp(name, *each) == 0 ? dlsym(RTLD_DEFAULT, name) : NULL;
        if (first)
            return library_at(first) == library_at(*each) ? first : NULL;
    }
    return NULL;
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
        found = own_definition(library, symbol);
    if (!found && is_linked_to_driver(library))
        found = stub;
    void *handle =
        found || !*library->path ? NULL : next_dlopen()(library->path, RTLD_LAZY | RTLD_NOLOAD);
    if (handle) {
        found = dlsym(handle, name);
        dlclose(handle);
    }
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

static void rebind(const struct library *library, const Elf64_Rela *reference, bool may_be_lazy)
{
    const Elf64_Sym *symbol = &library->symbols[ELF64_R_SYM(reference->r_info)];
    void *stub = stub_named(library->strings + symbol->st_name);
    if (!stub)
        return;
    void *slot = pointer(library->base + reference->r_offset), *bound;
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

static void rebind_table(const struct library *library, int64_t table_tag, int64_t size_tag,
                         size_t first)
{
    const Elf64_Rela *table = dynamic_pointer(library, table_tag);
    size_t count = dynamic_value(library, size_tag) / sizeof *table;
    for (size_t i = first; i < count; i++)
        rebind(library, &table[i], table_tag == DT_JMPREL);
}

/* The C library's start-up code calls this, if anything defines it, as each library's first act. */
EXPORT void library_starts(void) __asm__("__gmon_start__");

void library_starts(void)
{
    struct library library = {.inside = (uintptr_t)__builtin_return_address(0)};
    if (!dl_iterate_phdr(find_library, &library) || !library.dynamic || names_driver(library.path))
        return;
    library.symbols = dynamic_pointer(&library, DT_SYMTAB);
    library.strings = dynamic_pointer(&library, DT_STRTAB);
    /* The relative relocations come first, and name no symbol. */
    rebind_table(&library, DT_RELA, DT_RELASZ, dynamic_value(&library, DT_RELACOUNT));
    rebind_table(&library, DT_JMPREL, DT_PLTRELSZ, 0);
}
