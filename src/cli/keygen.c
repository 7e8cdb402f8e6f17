/* `weft keygen`. */
#include "cli/cli.h"
#include "net/key.h"
#include "util/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

static int write_key(char *path)
{
    struct key key;
    if (!random_bytes(key.secret, sizeof key.secret))
        return complain(STATUS_FAILURE, "cannot get random numbers: %m");
    file_make_folders_above(path);
    int file = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (file < 0 && errno == EEXIST)
        return complain(STATUS_FAILURE, "%s exists already; remove it first to replace it", path);
    if (file < 0)
        return complain(STATUS_FAILURE, "cannot create %s: %m", path);
    struct bytes text = {0};
    bytes_printf(&text, "# A secret. Whoever holds it runs code on the servers that accept it.\n");
    bytes_append_key(&text, &key);
    bool written = !text.failed && file_write(file, bytes_span(&text)) && fsync(file) == 0;
    bytes_free(&text);
    if (close(file) != 0 || !written) {
        int status = complain(STATUS_FAILURE, "cannot write %s: %m", path);
        unlink(path);
        return status;
    }
    printf("Wrote %s. Copy it, with its mode, to the servers and their clients.\n", path);
    return STATUS_SUCCESS;
}

static int make_key(const struct invocation *invocation)
{
    if (invocation->operand_count)
        return *invocation->operands[0] ? write_key(invocation->operands[0])
                                        : complain_of_usage(invocation, "the file's name is empty");
    struct bytes path = {0};
    struct fault fault;
    int status = key_default_path(&path, &fault) ? write_key(path.data) : complain(STATUS_FAILURE, "%s", fault.text);
    bytes_free(&path);
    return status;
}

const struct subcommand keygen_command = {
    .name = "keygen",
    .summary = "make the key that a server and its clients share",
    .description = "Writes a new random key to FILE, which only you can read. The default is WEFT_KEY_FILE, else "
                   "~/.config/weft/key, where clients and servers look for it. It never replaces a file.\n"
                   "Whoever holds the key can run any code as the user of a server that accepts it.",
    .operands = "[FILE]",
    .most_operands = 1,
    .operands_in_words = "one file at most",
    .examples = {{"Make your key", "weft keygen"},
                 {"Add a user to a server's folder of keys", "weft keygen /etc/weft/keys/ada"}},
    .run = make_key,
};
