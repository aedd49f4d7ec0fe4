#include "secure.h"

#include <thread>

namespace fleet::bench {

Certificate::Certificate() {
  constexpr auto kMake =
      "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=bench -addext "
      "subjectAltName=IP:127.0.0.1,IP:127.0.0.2,IP:127.0.0.3,IP:127.0.0.4 -out \"$0\" -keyout \"$1\" && echo made";
  const Child maker({"sh", "-c", kMake, cert, key});
  Lines(maker.output()).until("made");
  SSL_CTX_set_verify(client.get(), SSL_VERIFY_PEER, nullptr);
  SSL_CTX_load_verify_file(client.get(), cert.c_str());
  SSL_CTX_use_certificate_chain_file(server.get(), cert.c_str());
  SSL_CTX_use_PrivateKey_file(server.get(), key.c_str(), SSL_FILETYPE_PEM);
}

TlsSession shake_hands(const TlsSide& context, int socket, int (*side)(SSL*)) {
  TlsSession session(SSL_new(context.get()), SSL_free);
  SSL_set_fd(session.get(), socket);
  if (side(session.get()) != 1) session.reset();
  return session;
}

Json SecureHttp::insist(const std::string& request) {
  for (const auto start = Clock::now(); Clock::now() < start + 60s; std::this_thread::sleep_for(1ms)) {
    if (!session_) {
      socket_ = try_to_connect(ports_[dials_++ % ports_.size()]);
      if (socket_) session_ = shake_hands(certificate_.client, socket_.get(), SSL_connect);
    }
    if (auto answer = session_ ? ask(request) : Error()) return std::move(*answer);
    session_.reset();
  }
  give_up("no instance answers");
}

// Every answer here is one JSON object, in one record.
Result<Json> SecureHttp::ask(const std::string& request) {
  SSL_write(session_.get(), request.data(), static_cast<int>(request.size()));
  std::string answer(16 << 10, ' ');
  if (SSL_read(session_.get(), answer.data(), static_cast<int>(answer.size())) <= 0) return Error{"no answer"};
  return Json::parse(answer.substr(answer.find("\r\n\r\n")));
}

}  // namespace fleet::bench
