#include "net/tls_filter.h"

#include <array>
#include <boost/asio/ssl/context.hpp>

#include "base/text.h"

namespace fleet::net {

TlsFilter::TlsFilter(const TlsContext& tls) : connection_(SSL_new(tls->native_handle()), SSL_free) {
  SSL_set_bio(connection_.get(), BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));
  SSL_set_accept_state(connection_.get());
}

Result<std::string> TlsFilter::decrypt(std::string_view received) {
  BIO_write(SSL_get_rbio(connection_.get()), received.data(), static_cast<int>(received.size()));
  ERR_clear_error();
  std::string plain;
  std::array<char, SSL3_RT_MAX_PLAIN_LENGTH> record;  // NOLINT(*-member-init): only what is read into it is used
  for (size_t count = 0; SSL_read_ex(connection_.get(), record.data(), record.size(), &count) == 1;) {
    plain.append(record.data(), count);
  }
  if (SSL_get_error(connection_.get(), 0) != SSL_ERROR_SSL) return plain;
  const char* reason = ERR_reason_error_string(ERR_get_error());
  return Error{cat("its TLS has failed: ", reason != nullptr ? reason : "no reason is known")};
}

bool TlsFilter::is_open() const { return SSL_is_init_finished(connection_.get()) == 1; }

void TlsFilter::encrypt(std::string_view plain, std::string& to_send) {
  if (!plain.empty()) SSL_write(connection_.get(), plain.data(), static_cast<int>(plain.size()));
  BIO* output = SSL_get_wbio(connection_.get());
  const size_t count = BIO_ctrl_pending(output);
  to_send.resize(to_send.size() + count);
  BIO_read(output, to_send.data() + to_send.size() - count, static_cast<int>(count));
}

}  // namespace fleet::net
