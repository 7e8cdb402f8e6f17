/* Fuzzes the settings, with the list of devices among them. The first byte picks one, and the rest is its value.
 * Nothing that a value names is opened. */
#include "util/settings.h"
#include "formats/cache_folder.h"
#include "formats/device_list.h"
#include "input.h"

static void set_up(void)
{
    save_seed(SETTING_DEVICES, LITERAL("cpu, remote:[::1]:7,auto ,auto:bridge:a+b+cpu,cuda:1"));
    save_seed(SETTING_CPU_THREADS, LITERAL("1024"));
    save_seed(SETTING_CPU_LEVEL, LITERAL("x86-64-v3"));
    save_seed(SETTING_CACHE_DIR, LITERAL("/a/b"));
}

static void list_devices(char *rest)
{
    for (char *entry; (entry = device_list_take(&rest));) {
        require(*entry && *entry != ' ' && entry[strlen(entry) - 1] != ' ' && !strchr(entry, ','));
        char *members = device_list_members(entry);
        device_list_take_member(&members);
        for (const char *member; (member = device_list_take_member(&members));)
            require(device_kind_at(member));
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    begin_input(data, size);
    enum setting setting = next_byte() % SETTING_COUNT;
    const struct setting_description *description = &setting_descriptions[setting];
    char *value = next_text(), path[PATH_MAX];
    /* `setenv` would keep every value for ever. */
    struct bytes entry = {0};
    bytes_printf(&entry, "%s=%s", description->name, value);
    putenv(entry.data);
    uint64_t number = setting_number(setting, description->least);
    require(!description->greatest || (number >= description->least && number <= description->greatest));
    cache_folder_path(path);
    list_devices(value);
    unsetenv(description->name);
    bytes_free(&entry);
    return 0;
}
