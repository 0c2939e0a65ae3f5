/* Recordings that a program starts and stops itself. The calling thread drives the pump meanwhile,
 * so they work alike under both drivers. */
#include <errno.h>

#include "provider/endpoint.h"
#include "provider/output.h"
#include "provider/pump.h"
#include "provider/session.h"

/* A pipe that nobody reads is given up after this long. */
#define WRITE_LIMIT_NS (30 * BP_SECOND)

struct bp_region {
    bp_link link;
    bp_provider *provider;
    uint64_t vm_id;
    uint64_t session_id;
    int status;
};

/* A region may outlive its VM. */
static bp_vm *find_vm(const bp_region *region)
{
    bp_vm *vm = NULL;
    bp_lock_acquire(region->provider->lock);
    while ((vm = bp_next_vm(region->provider, vm)) && vm->id != region->vm_id)
        continue;
    bp_lock_release(region->provider->lock);
    return vm;
}

/* Until the session runs, or until it is gone. */
static void drive(bp_region *region, bool until_gone)
{
    bp_provider *provider = region->provider;
    bp_vm *vm = find_vm(region);
    uint64_t closing_since_ns = BP_NEVER;
    for (bool is_done = false; !is_done;) {
        bp_lock_acquire(provider->pump_lock);
        uint64_t wait_ns = bp_pump_turn(provider);
        bp_session *session = bp_output_find(provider, region->session_id);
        is_done = !session || (!until_gone && bp_session_has_begun(session));
        if (session && session->state == BP_SESSION_CLOSING) {
            closing_since_ns = bp_earlier(closing_since_ns, bp_platform_now_ns());
            if (bp_platform_now_ns() - closing_since_ns > WRITE_LIMIT_NS)
                session->outlet.status = -ETIMEDOUT;
        }
        bp_lock_release(provider->pump_lock);
        bool is_wanted = vm && __atomic_load_n(&vm->wants, __ATOMIC_RELAXED);
        if (is_wanted)
            bp_vm_poll(vm);
        else if (!is_done && wait_ns >= BP_MILLISECOND && !bp_platform_is_event_driven)
            bp_loop_wait(provider->loop, BP_MILLISECOND);
    }
    bp_lock_acquire(provider->lock);
    bp_wake_pump(provider); /* these turns may have swallowed what its thread was waiting for */
    bp_lock_release(provider->lock);
}

static int open_session(bp_region *region, const bp_region_options *options)
{
    bp_provider *provider = region->provider;
    if (!bp_pump_check_loop(provider) || __atomic_load_n(&provider->is_finished, __ATOMIC_RELAXED))
        return -ESHUTDOWN;
    bp_request request;
    bp_session *session = NULL;
    int status = bp_request_for_file(&request, provider->allocator, &provider->options,
                                     options->counts, options->interval_ns, NULL);
    if (status < 0) {
        bp_request_fini(&request);
        return status;
    }
    if ((status = bp_output_open_file(provider, &request, options->path, &session)) < 0)
        return status;
    session->outlet.result = &region->status;
    region->session_id = session->id;
    bp_list_append(&provider->regions, &region->link);
    return 0;
}

int bp_region_start(bp_vm *vm, const bp_region_options *options, bp_region **region)
{
    bp_region_options given;
    if (!vm || !region || !bp_read_options(&given, sizeof given, options) || !given.path)
        return -EINVAL;
    if (vm->is_polling)
        return -EDEADLK;
    bp_provider *provider = vm->provider;
    bp_endpoint_follow_fork(provider);
    bp_region *started = bp_allocate(provider->allocator, sizeof *started);
    if (!started)
        return -ENOMEM;
    *started = (bp_region){.provider = provider, .vm_id = vm->id};
    bp_lock_acquire(provider->pump_lock);
    int status = open_session(started, &given);
    bp_lock_release(provider->pump_lock);
    if (status < 0) {
        bp_free(provider->allocator, started);
        return status;
    }
    drive(started, false);
    bp_lock_acquire(provider->pump_lock);
    status = started->status;
    bp_lock_release(provider->pump_lock);
    if (status < 0)
        return bp_region_stop(started);
    *region = started;
    return 0;
}

int bp_region_stop(bp_region *region)
{
    if (!region)
        return 0;
    bp_provider *provider = region->provider;
    bp_endpoint_follow_fork(provider);
    const bp_vm *vm = find_vm(region);
    bool can_answer = !vm || !vm->is_polling; /* a callback may run the finalizer that stops it */
    bp_lock_acquire(provider->pump_lock);
    bp_session *session = bp_output_find(provider, region->session_id);
    if (session)
        bp_session_stop(session, can_answer);
    bp_list_remove(&region->link);
    bp_lock_release(provider->pump_lock);
    if (session)
        drive(region, true);
    int status = region->status;
    bp_free(provider->allocator, region);
    return status;
}
