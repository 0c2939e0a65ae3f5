#include "jit/imports.h"

#include <link.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

typedef struct {
    uintptr_t address;
    const char *name;
    bplj_import found;
} import_search;

static void *pointer_to(uintptr_t address)
{
    return (void *)address; /* NOLINT(performance-no-int-to-ptr) */
}

static uintptr_t page_of(uintptr_t address)
{
    return address - address % (uintptr_t)sysconf(_SC_PAGESIZE);
}

static uintptr_t dynamic_value(const Elf64_Dyn *entry, int tag)
{
    while (entry->d_tag != DT_NULL && entry->d_tag != tag)
        entry++;
    return entry->d_tag == tag ? entry->d_un.d_val : 0;
}

/* glibc has added the base to these addresses, and musl has not. */
static const void *dynamic_table(const Elf64_Dyn *dynamic, int tag, uintptr_t base)
{
    uintptr_t address = dynamic_value(dynamic, tag);
    return pointer_to(address < base ? base + address : address);
}

static uintptr_t *find_slot(const Elf64_Dyn *dynamic, uintptr_t base, const char *name)
{
    static const int tables[][2] = {{DT_JMPREL, DT_PLTRELSZ}, {DT_RELA, DT_RELASZ}};
    const Elf64_Sym *symbols = dynamic_table(dynamic, DT_SYMTAB, base);
    const char *names = dynamic_table(dynamic, DT_STRTAB, base);
    for (size_t table = 0; table < sizeof tables / sizeof *tables; table++) {
        const Elf64_Rela *entries = dynamic_table(dynamic, tables[table][0], base);
        size_t count = dynamic_value(dynamic, tables[table][1]) / sizeof *entries;
        for (const Elf64_Rela *entry = entries; entry < entries + count; entry++) {
            const Elf64_Sym *symbol = &symbols[ELF64_R_SYM(entry->r_info)];
            if (symbol->st_shndx == SHN_UNDEF && strcmp(names + symbol->st_name, name) == 0)
                return pointer_to(base + entry->r_offset);
        }
    }
    return NULL;
}

static bool holds(const struct dl_phdr_info *object, uintptr_t address)
{
    for (int index = 0; index < object->dlpi_phnum; index++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[index];
        if (segment->p_type == PT_LOAD &&
            address - (object->dlpi_addr + segment->p_vaddr) < segment->p_memsz)
            return true;
    }
    return false;
}

static bplj_import import_of(const struct dl_phdr_info *object, const char *name)
{
    const Elf64_Dyn *dynamic = NULL;
    uintptr_t protected_start = 0;
    uintptr_t protected_end = 0;
    for (int index = 0; index < object->dlpi_phnum; index++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[index];
        uintptr_t start = object->dlpi_addr + segment->p_vaddr;
        if (segment->p_type == PT_DYNAMIC)
            dynamic = pointer_to(start);
        if (segment->p_type == PT_GNU_RELRO) {
            protected_start = page_of(start);
            protected_end = page_of(start + segment->p_memsz);
        }
    }
    uintptr_t *slot = dynamic ? find_slot(dynamic, object->dlpi_addr, name) : NULL;
    return (bplj_import){slot,
                         (uintptr_t)slot >= protected_start && (uintptr_t)slot < protected_end};
}

static int search_object(struct dl_phdr_info *object, size_t size, void *user)
{
    (void)size;
    import_search *search = user;
    if (!holds(object, search->address))
        return false;
    search->found = import_of(object, search->name);
    return true;
}

bplj_import bplj_import_find(uintptr_t address, const char *name)
{
    import_search search = {address, name, {NULL, false}};
    if (sizeof address == sizeof(Elf64_Addr))
        dl_iterate_phdr(search_object, &search);
    return search.found;
}

bool bplj_import_redirect(bplj_import import, uintptr_t function)
{
    void *page = pointer_to(page_of((uintptr_t)import.slot));
    if (!import.slot || (import.is_read_only && mprotect(page, 1, PROT_READ | PROT_WRITE) != 0))
        return false;
    __atomic_store_n(import.slot, function, __ATOMIC_RELEASE);
    if (import.is_read_only)
        mprotect(page, 1, PROT_READ);
    return true;
}

typedef struct {
    const char *name;
    uintptr_t function;
    bool has_failed;
} redirection;

static int redirect_object(struct dl_phdr_info *object, size_t size, void *user)
{
    (void)size;
    redirection *work = user;
    bplj_import import = import_of(object, work->name);
    work->has_failed |= import.slot && !bplj_import_redirect(import, work->function);
    return false;
}

bool bplj_import_redirect_all(const char *name, uintptr_t function)
{
    redirection work = {name, function, sizeof function != sizeof(Elf64_Addr)};
    if (!work.has_failed)
        dl_iterate_phdr(redirect_object, &work);
    return !work.has_failed;
}
