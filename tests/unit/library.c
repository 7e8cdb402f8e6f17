/* Loading shared objects while the process forks. */
#include "util/library.h"

#include "support.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/wait.h>
#include <unistd.h>

enum { FORKS = 100, SECONDS_UNTIL_HUNG = 30 };

/* Part of the C library, and not loaded otherwise. */
static bool load_and_unload(void)
{
    void *library = library_open("libanl.so.1");
    if (library)
        library_close(library);
    return library;
}

static void *keep_loading(void *stop)
{
    while (!*(atomic_bool *)stop)
        load_and_unload();
    return NULL;
}

static void test_a_child_can_load_whatever_the_parents_threads_were_doing(void **state)
{
    (void)state;
    atomic_bool stop = false;
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, keep_loading, &stop), 0);
    int status = 0;
    for (int i = 0; i < FORKS && status == 0; i++) {
        pid_t child = fork();
        if (child == 0) {
            alarm(SECONDS_UNTIL_HUNG);
            _exit(!load_and_unload());
        }
        if (child < 0 || waitpid(child, &status, 0) != child)
            status = -1;
    }
    stop = true;
    pthread_join(thread, NULL);
    assert_int_equal(status, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_child_can_load_whatever_the_parents_threads_were_doing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
