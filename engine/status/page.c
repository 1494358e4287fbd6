#include "engine/status/page.h"

#include "engine/os/process.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

/* A program that is allowed fewer descriptors may need them all. */
#define LEAST_DESCRIPTORS 64

static struct hywait__page private_page;
struct hywait__page *_Atomic hywait__page = &private_page;

static bool has_tried;
static int descriptor = -1;
static struct stat identity;

int hywait__open_nameless_file(mode_t mode, bool insists_on_memfd)
{
    /* Hardened services are often killed for memfd_create, but never for open. */
    int fd = !insists_on_memfd && hywait__is_sandboxed()
                 ? -1
                 : memfd_create(HYWAIT__MEMFD_NAME, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (fd < 0)
        fd = open(HYWAIT__TMPFILE_FOLDER, O_TMPFILE | O_EXCL | O_RDWR | O_CLOEXEC, mode);
    return hywait__above_stdio(fd);
}

static bool limit_allows(unsigned resource, rlim_t amount)
{
    struct rlimit limit;
    return getrlimit(resource, &limit) == 0 && limit.rlim_cur >= amount;
}

void hywait__page_share(bool must_be_sealed)
{
    const size_t size = sizeof private_page;
    if (has_tried)
        return;
    has_tried = true;
    if (!limit_allows(RLIMIT_FSIZE, size) || !limit_allows(RLIMIT_NOFILE, LEAST_DESCRIPTORS))
        return;
    HYWAIT__NO_CANCEL;
    int fd = hywait__open_nameless_file(HYWAIT__PAGE_MODE, must_be_sealed);
    if (fd < 0)
        return;
    private_page.magic = HYWAIT__PAGE_MAGIC;
    hywait__this_program(&private_page.program);
    /* Once every byte is written, a full file system cannot fault a store. */
    bool is_whole = write(fd, &private_page, size) == (ssize_t)size && fstat(fd, &identity) == 0;
    bool is_sealed = fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) == 0;
    void *shared = is_whole && (is_sealed || !must_be_sealed)
                       ? mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0)
                       : MAP_FAILED;
    if (shared == MAP_FAILED) {
        close(fd);
        return;
    }
    descriptor = fd;
    hywait__page = shared;
}

void hywait__page_leave_to_parent(void)
{
    HYWAIT__NO_CANCEL;
    struct stat now;
    /* The program may have closed it, and got the number back for a file of its own. */
    if (descriptor >= 0 && fstat(descriptor, &now) == 0 && now.st_dev == identity.st_dev &&
        now.st_ino == identity.st_ino)
        close(descriptor);
    descriptor = -1;
    has_tried = false;
    /* The child may become another user. Its one thread may yet write here, so no hole is left. */
    if (hywait__page != &private_page)
        (void)mmap(hywait__page, sizeof private_page, PROT_READ | PROT_WRITE,
                   MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    hywait__page = &private_page;
    memset(&private_page, 0, sizeof private_page);
}

uint64_t hywait__order_checksum(const struct hywait__order *order)
{
    const unsigned char *bytes = (const unsigned char *)order;
    uint64_t sum = HYWAIT__PAGE_MAGIC;
    for (size_t i = sizeof order->checksum; i < sizeof *order; i++)
        sum = hywait__mix(sum, bytes[i]);
    return sum;
}

bool hywait__order_read(const struct hywait__order *shared, struct hywait__order *order)
{
    memcpy(order, shared, sizeof *order);
    /* Else the compiler could check one reading, and use another. */
    atomic_signal_fence(memory_order_seq_cst);
    return order->serial && order->checksum == hywait__order_checksum(order) &&
           !order->selector[sizeof order->selector - 1] && !order->policy[sizeof order->policy - 1];
}

void hywait__this_program(struct hywait__program *program)
{
    const char *file = (const char *)getauxval(AT_EXECFN); // NOLINT(performance-no-int-to-ptr)
    snprintf(program->name, sizeof program->name, "%s", program_invocation_short_name);
    snprintf(program->file, sizeof program->file, "%s", file ? basename(file) : "");
}
