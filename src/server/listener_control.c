/* See listener_control.h. */
#include "server/listener_control.h"

#include <errno.h>
#include <unistd.h>

union attachment {
    struct cmsghdr header;
    char space[CMSG_SPACE(sizeof(int))];
};

static struct msghdr describe_packet(struct iovec *packet, union attachment *attachment)
{
    memset(attachment, 0, sizeof *attachment);
    return (struct msghdr){
        .msg_iov = packet, .msg_iovlen = 1, .msg_control = attachment, .msg_controllen = sizeof *attachment};
}

bool control_send(int control, const void *packet, size_t size, int file)
{
    union attachment attachment;
    struct iovec part = {(void *)packet, size};
    struct msghdr message = describe_packet(&part, &attachment);
    attachment.header =
        (struct cmsghdr){.cmsg_len = CMSG_LEN(sizeof file), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    memcpy(CMSG_DATA(&attachment.header), &file, sizeof file);
    return sendmsg(control, &message, MSG_DONTWAIT | MSG_NOSIGNAL) == (ssize_t)size;
}

int control_receive(int control, void *packet, size_t size)
{
    union attachment attachment;
    struct iovec part = {packet, size};
    struct msghdr message = describe_packet(&part, &attachment);
    ssize_t count = recvmsg(control, &message, MSG_CMSG_CLOEXEC);
    int file = -1;
    if (count > 0 && message.msg_controllen && attachment.header.cmsg_type == SCM_RIGHTS)
        memcpy(&file, CMSG_DATA(&attachment.header), sizeof file);
    if (count == (ssize_t)size && file >= 0)
        return file;
    if (file >= 0)
        close(file);
    errno = count > 0 ? EBADMSG : count == 0 || errno == ECONNRESET ? 0 : errno;
    return -1;
}
