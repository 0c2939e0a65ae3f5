#include "hosts/mono/loader.h"

#include <errno.h>
#include <mono/metadata/assembly.h>
#include <mono/metadata/metadata.h>
#include <mono/metadata/row-indexes.h>
#include <stdlib.h>
#include <unistd.h>

#include "hosts/dotnet/launcher/cache.h"
#include "hosts/dotnet/launcher/files.h"
#include "hosts/mono/assemblies.h"
#include "hosts/mono/probes.h"
#include "hosts/mono/symbols.h"

static void offer_by_name(mono_host *host, const char *folder, const char *name);

static void offer_references(mono_host *host, MonoImage *image, const char *path)
{
    char *folder = path_folder(path);
    const MonoTableInfo *references = mono_image_get_table_info(image, MONO_TABLE_ASSEMBLYREF);
    for (int row = 0; row < mono_table_info_get_rows(references); row++) {
        uint32_t name = mono_metadata_decode_row_col(references, row, MONO_ASSEMBLYREF_NAME);
        offer_by_name(host, folder, mono_metadata_string_heap(image, name));
    }
    bp_free(NULL, folder);
}

/* One copy serves calls too, so it always has the probes for blocks. */
static void fetch_copy(cache_request *request, bool only_covers)
{
    word_list folders = {0};
    *bp_array_push(&folders) = path_folder(request->path);
    words_split(&folders, getenv("MONO_PATH"), ":");
    char *launcher = realpath(THIS_PROGRAM, NULL);
    rewriter maker = {only_covers ? "mono-covered" : "mono",
                      "mono/rewriter.exe",
                      {launcher ? launcher : THIS_PROGRAM, LOADER_PLAIN_MONO_OPTION},
                      BP_COUNTS_BLOCKS,
                      &folders};
    cache_fetch(&maker, request, 1);
    free(launcher);
    words_fini(&folders);
}

/* Takes the bytes, if it uses them. */
static int open_copy(mono_host *host, const char *path, bp_buffer *bytes, bp_error *error)
{
    probed_copy copy;
    MonoImageOpenStatus status;
    MonoImage *image = NULL;
    if (probed_copy_parse(bytes, &copy) && probes_are_in_image(&copy))
        image = mono_image_open_from_data_with_name(
            (char *)copy.image.next, (uint32_t)copy.image.left, false, &status, false, path);
    if (!image)
        return bp_fail(error, -ENOEXEC, "Mono cannot load the probed copy of %s", path);
    pthread_mutex_lock(&host->lock);
    bool is_used = assembly_add_probed(host, image, &copy);
    pthread_mutex_unlock(&host->lock);
    if (is_used)
        *bytes = (bp_buffer){0};
    if (is_used && !host->settings.added_debug)
        symbols_give_lines(image, &copy);
    offer_references(host, image, path);
    if (!is_used)
        mono_image_close(image);
    return 0;
}

static int offer(mono_host *host, const char *given_path, bp_error *error)
{
    /* Mono knows an image by its path without links. */
    char *path = realpath(given_path, NULL);
    if (!path)
        return bp_fail(error, -errno, "cannot read %s: %s", given_path, strerror(errno));
    bool is_new = false;
    pthread_mutex_lock(&host->lock);
    bp_intern_add(&host->offered_paths, path, strlen(path), &is_new);
    pthread_mutex_unlock(&host->lock);

    int result = 0;
    if (is_new && mono_image_loaded(path)) {
        result = bp_fail(error, -EBUSY, "%s was loaded before it could be given probes", path);
    } else if (is_new) {
        cache_request request = {.path = path};
        fetch_copy(&request, host->settings.options.only_covers);
        *error = request.error;
        result = request.status < 0 ? request.status : open_copy(host, path, &request.copy, error);
        bp_buffer_fini(&request.copy);
    }
    free(path);
    return result;
}

static void offer_by_name(mono_host *host, const char *folder, const char *name)
{
    static const char *const extensions[] = {"dll", "exe"};
    if (strcmp(name, "mscorlib") == 0 || strchr(name, '/'))
        return;
    bool found = false;
    for (size_t i = 0; i < BP_COUNT_OF(extensions) && !found; i++) {
        bp_buffer path = {0};
        bp_buffer_printf(&path, "%s/%s.%s", folder, name, extensions[i]);
        found = access(bp_buffer_text(&path), F_OK) == 0;
        bp_error error;
        if (found && offer(host, bp_buffer_text(&path), &error) < 0) {
            bp_fail(&error, 0, "%s; it is not counted", error.message);
            service_warn(error.message);
        }
        bp_buffer_fini(&path);
    }
}

/* Catches what the program loads by name without referring to it. Mono then searches as usual. */
static MonoAssembly *before_search(MonoAssemblyName *name, char **search_path, void *user)
{
    (void)search_path;
    mono_host *host = user;
    offer_by_name(host, host->program_folder, mono_assembly_name_get_name(name));
    return NULL;
}

void loader_start(mono_host *host)
{
    bp_error error;
    if (offer(host, host->settings.program, &error) < 0)
        service_fail(EXIT_FAILURE, error.message);
    for (size_t i = 0; i < host->settings.options.extra_assemblies.count; i++) {
        if (offer(host, host->settings.options.extra_assemblies.items[i], &error) < 0)
            service_fail(EXIT_FAILURE, error.message);
    }
    if (host->counted.count == 0 && host->settings.options.filters.count > 0)
        service_warn("the filter matches no method of the program or of its dependencies");
    char *program = realpath(host->settings.program, NULL);
    host->program_folder = path_folder(program ? program : host->settings.program);
    free(program);
    mono_install_assembly_preload_hook(before_search, host);
}
