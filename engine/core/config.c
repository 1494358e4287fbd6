/* Reading rules from files: one to a line, with comments after '#'. */
#include "engine/core/rules.h"

#include "engine/os/error.h"
#include "engine/os/process.h"
#include "engine/os/text.h"

#include <hywait/base.h>

#include <errno.h>
#include <fcntl.h>
#include <iconv.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define HOST_FILE "/etc/hywait.conf"
#define MOST_BYTES 65536
#define UTF8_MARK "\xef\xbb\xbf"

/* The rules point into these, so they last. */
static struct file {
    char path[PATH_MAX];
    char text[MOST_BYTES + 1];
} files[2];

static struct hywait__rules rules;

#define WARN(...) \
    (secure_getenv(HYWAIT__CONFIG_CHECKED_VARIABLE) ? (void)0 : hywait__notice(__VA_ARGS__))

/* Windows' editors and PowerShell may save UTF-16. These two give the text's length, or -errno. */
static ssize_t convert_from_utf16(struct file *file, size_t length)
{
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    if ((intptr_t)converter == -1)
        return -EILSEQ;
    char *copy = malloc(length), *from = copy, *to = file->text;
    size_t room = MOST_BYTES;
    if (copy)
        memcpy(copy, file->text, length);
    int error = copy && iconv(converter, &from, &length, &to, &room) != (size_t)-1 ? 0 : errno;
    free(copy);
    iconv_close(converter);
    return error ? -error : to - file->text;
}

static ssize_t read_text(struct file *file)
{
    int fd = open(file->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (fd < 0)
        return -errno;
    ssize_t length = TEMP_FAILURE_RETRY(read(fd, file->text, sizeof file->text));
    int error = length < 0 ? errno : length > MOST_BYTES ? EFBIG : 0;
    close(fd);
    if (error)
        return -error;
    bool is_utf16 =
        memcmp(file->text, "\xff\xfe", 2) == 0 || memcmp(file->text, "\xfe\xff", 2) == 0;
    return is_utf16 ? convert_from_utf16(file, (size_t)length) : length;
}

static void read_file(struct file *file, bool must_exist)
{
    ssize_t length = read_text(file);
    /* A service may be given another user's home. */
    bool is_absent =
        length == -ENOENT || length == -ENOTDIR || (length == -EACCES && file != files);
    if (length < 0 && (must_exist || !is_absent))
        WARN("ignoring %s: %s", file->path, strerror((int)-length));
    if (length < 0)
        return;
    file->text[length] = '\0';
    if (strlen(file->text) < (size_t)length) {
        WARN("ignoring %s: it is not text", file->path);
        return;
    }
    char *rest = file->text;
    if (strncmp(rest, UTF8_MARK, strlen(UTF8_MARK)) == 0)
        rest += strlen(UTF8_MARK);
    for (unsigned number = 1; rest; number++) {
        char *line = strsep(&rest, "\n");
        line[strcspn(line, "#")] = '\0';
        if (hywait__rules_add(&rules, line, file->path, number) != 0)
            WARN("ignoring line %u of %s: %s", number, file->path, hywait_last_error());
    }
}

static void read_at(struct file *file, const char *start, const char *end, bool must_exist)
{
    snprintf(file->path, sizeof file->path, "%s%s", start + strspn(start, HYWAIT__SPACES), end);
    hywait__trim(file->path);
    read_file(file, must_exist);
}

/* NULL if it is blank, or the process has privileges that its caller lacks. */
static const char *variable(const char *name)
{
    const char *value = secure_getenv(name);
    return value && value[strspn(value, HYWAIT__SPACES)] ? value : NULL;
}

static void read_files(void)
{
    HYWAIT__NO_CANCEL;
    const char *named = variable(HYWAIT__CONFIG_VARIABLE);
    const char *folder = variable("XDG_CONFIG_HOME"), *home = variable("HOME");
    read_at(&files[0], named ? named : HOST_FILE, "", named != NULL);
    if (!named && folder)
        read_at(&files[1], folder, "/hywait.conf", false);
    else if (!named && home)
        read_at(&files[1], home, "/.config/hywait.conf", false);
}

struct hywait__rules *hywait__config(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_files);
    return &rules;
}
