/* See file.h. */
#include "util/file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

bool file_read(int file, size_t limit, struct bytes *contents)
{
    struct stat status;
    if (fstat(file, &status) != 0 || (uint64_t)status.st_size > limit)
        return false;
    size_t size = (size_t)status.st_size;
    char *data = bytes_extend(contents, size);
    for (size_t done = 0; data && done < size;) {
        ssize_t count = pread(file, data + done, size - done, (off_t)done);
        if (count > 0)
            done += (size_t)count;
        else if (count == 0 || errno != EINTR)
            return false;
    }
    return data != NULL;
}

bool file_write(int file, struct span contents)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) != 0 || contents.size > limit.rlim_cur)
        return false;
    for (size_t done = 0; done < contents.size;) {
        ssize_t count = pwrite(file, contents.data + done, contents.size - done, (off_t)done);
        if (count > 0)
            done += (size_t)count;
        else if (count == 0 || errno != EINTR)
            return false;
    }
    return true;
}

bool file_is_out_of_reach(int error)
{
    return error == ENOENT || error == ENOTDIR || error == EACCES || error == EPERM || error == ELOOP ||
           error == ENAMETOOLONG || error == EINVAL;
}

int file_above_standard_streams(int file)
{
    if (file < 0 || file > STDERR_FILENO)
        return file;
    int copy = fcntl(file, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    close(file);
    return copy;
}

int file_in_memory(struct span contents)
{
    int file = file_above_standard_streams(memfd_create("weft", MFD_CLOEXEC));
    if (file < 0 || file_write(file, contents))
        return file;
    close(file);
    return -1;
}

void file_make_folders_above(char *path)
{
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = 0;
        mkdir(path, S_IRWXU);
        *slash = '/';
    }
}
