/* OpenSSL 3, loaded at its first use. Its headers give the types; nothing links with it. */
#pragma once

#include "net/fault.h"

#include <openssl/err.h>
#include <openssl/ssl.h>

// clang-format off
#define OPENSSL_FUNCTIONS(X) \
    X(BIO_clear_flags) X(BIO_get_data) X(BIO_get_new_index) X(BIO_meth_new) X(BIO_meth_set_ctrl) X(BIO_meth_set_read) \
    X(BIO_meth_set_write) X(BIO_new) X(BIO_set_data) X(BIO_set_flags) X(BIO_set_init) X(CRYPTO_memcmp) \
    X(ERR_peek_last_error) X(ERR_pop_to_mark) X(ERR_reason_error_string) X(ERR_set_mark) X(OPENSSL_atexit) \
    X(OPENSSL_init_ssl) X(SHA256) \
    X(SSL_CIPHER_find) X(SSL_CTX_clear_options) X(SSL_CTX_ctrl) X(SSL_CTX_free) X(SSL_CTX_new) \
    X(SSL_CTX_set_ciphersuites) X(SSL_CTX_set_num_tickets) X(SSL_CTX_set_psk_find_session_callback) \
    X(SSL_CTX_set_psk_use_session_callback) X(SSL_SESSION_free) X(SSL_SESSION_new) X(SSL_SESSION_set1_master_key) \
    X(SSL_SESSION_set_cipher) X(SSL_SESSION_set_protocol_version) X(SSL_do_handshake) X(SSL_free) X(SSL_get_ex_data) \
    X(SSL_key_update) X(SSL_new) X(SSL_read) X(SSL_session_reused) X(SSL_set_accept_state) X(SSL_set_bio) \
    X(SSL_set_connect_state) X(SSL_set_ex_data) X(SSL_set_verify) X(SSL_write) X(TLS_method)
// clang-format on

extern struct openssl {
#define X(name) __typeof__(name) *(name);
    OPENSSL_FUNCTIONS(X)
#undef X
} openssl;

bool openssl_load(struct fault *fault);

/* Every use of `openssl` stands between these two, which do not nest. They hold off a fork, and the clean-up that an
 * application may have OpenSSL run at exit while our threads are at work. After that, entering fails. */
bool openssl_enter(void);
void openssl_leave(void);
