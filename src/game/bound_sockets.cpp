// The kernel shows its sockets in two ways. sock_diag is quick, and says whether a socket is for IPv6 alone, but it
// is a module that a kernel or a sandbox may lack. Reading /proc/net/tcp takes many milliseconds.

#include "game/bound_sockets.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cstring>
#include <functional>

#include "base/text.h"
#include "io/fd.h"

namespace fleet::game {

namespace {

using Sockets = std::vector<BoundSocket>;
using AddressWords = std::array<uint32_t, 4>;  // As the kernel keeps an address.

struct Table {
  const char* name;
  uint8_t family;
  bool is_udp;
};
constexpr std::array<Table, 4> kTables = {
    {{"udp", AF_INET, true}, {"udp6", AF_INET6, true}, {"tcp", AF_INET, false}, {"tcp6", AF_INET6, false}}};

BoundSocket describe(const Table& table, uint64_t inode, const AddressWords& address, bool is_v6_only, uint32_t drops) {
  const bool is_v4 = table.family == AF_INET || (address[0] == 0 && address[1] == 0 && address[2] == htonl(0xFFFF));
  const bool is_dual_stack = address == AddressWords{} && !is_v6_only;
  return {
      .inode = inode, .is_udp = table.is_udp, .takes_v4 = is_v4 || is_dual_stack, .takes_v6 = !is_v4, .drops = drops};
}

// What is missing at the end reads as zeros.
template <typename Struct>
Struct read_front(std::string_view bytes) {
  Struct value{};
  std::memcpy(&value, bytes.data(), std::min(bytes.size(), sizeof value));
  return value;
}

// Takes a netlink message or attribute of that length off the front, with its padding, and answers its payload.
std::string_view take_payload(std::string_view& bytes, size_t header_size, size_t length) {
  const std::string_view whole = bytes.substr(0, std::max(length, header_size));
  bytes.remove_prefix(std::min<size_t>(bytes.size(), NLMSG_ALIGN(whole.size())));
  return whole.substr(std::min(whole.size(), header_size));
}

BoundSocket read_diag_message(const Table& table, std::string_view payload) {
  const auto socket = read_front<inet_diag_msg>(payload);
  AddressWords address{};
  std::ranges::copy(socket.id.idiag_src, address.begin());
  bool is_v6_only = false;
  uint32_t drops = 0;
  for (payload.remove_prefix(std::min(payload.size(), sizeof socket)); !payload.empty();) {
    const auto attribute = read_front<nlattr>(payload);
    const std::string_view value = take_payload(payload, sizeof attribute, attribute.nla_len);
    if (attribute.nla_type == INET_DIAG_SKV6ONLY) is_v6_only = read_front<uint8_t>(value) != 0;
    if (attribute.nla_type == INET_DIAG_SKMEMINFO) {
      drops = read_front<std::array<uint32_t, SK_MEMINFO_VARS>>(value)[SK_MEMINFO_DROPS];
    }
  }
  return describe(table, socket.idiag_inode, address, is_v6_only, drops);
}

// Visits each socket of the answer. False if the kernel has refused, or has no such socket.
bool ask_kernel(const inet_diag_req_v2& question, bool is_dump, const std::function<void(std::string_view)>& visit) {
  struct Request {
    nlmsghdr header;
    inet_diag_req_v2 body;
  };
  const auto flags = static_cast<uint16_t>(NLM_F_REQUEST | (is_dump ? NLM_F_DUMP : 0));
  const Request request{{.nlmsg_len = sizeof(Request), .nlmsg_type = SOCK_DIAG_BY_FAMILY, .nlmsg_flags = flags},
                        question};
  // The kernel writes each part of its answer before the call that would wait for it.
  const io::Fd kernel(socket(AF_NETLINK, SOCK_RAW | SOCK_NONBLOCK | SOCK_CLOEXEC, NETLINK_SOCK_DIAG));
  if (!kernel || send(kernel.get(), &request, sizeof request, 0) < 0) return false;

  std::array<char, 8192> buffer{};
  for (ssize_t count = 0; (count = recv(kernel.get(), buffer.data(), buffer.size(), 0)) > 0;) {
    for (std::string_view rest(buffer.data(), static_cast<size_t>(count)); !rest.empty();) {
      const auto header = read_front<nlmsghdr>(rest);
      const std::string_view payload = take_payload(rest, sizeof header, header.nlmsg_len);
      if (header.nlmsg_type == NLMSG_DONE && read_front<int>(payload) == 0) return true;
      if (header.nlmsg_type != SOCK_DIAG_BY_FAMILY) return false;
      visit(payload);
      if (!is_dump) return true;
    }
  }
  return false;
}

std::optional<Sockets> ask_sock_diag(const Table& table, uint16_t port) {
  const inet_diag_req_v2 question{.sdiag_family = table.family,
                                  .sdiag_protocol = static_cast<uint8_t>(table.is_udp ? IPPROTO_UDP : IPPROTO_TCP),
                                  .idiag_ext = 1U << (INET_DIAG_SKMEMINFO - 1),
                                  .idiag_states = table.is_udp ? UINT32_MAX : 1U << TCP_LISTEN,
                                  .id = {.idiag_sport = htons(port)}};
  Sockets found;
  const auto add = [&](std::string_view payload) { found.push_back(read_diag_message(table, payload)); };
  return ask_kernel(question, true, add) ? std::optional(found) : std::nullopt;
}

uint32_t take_hex(std::string_view& text, size_t digits) {
  const std::string_view word = text.substr(0, digits);
  text.remove_prefix(word.size());
  uint32_t number = 0;
  std::from_chars(word.data(), word.data() + word.size(), number, 16);
  return number;
}

struct Row {
  AddressWords address{};
  uint32_t far_port = 0;
  bool is_listening = false;
  uint32_t uid = 0;
  uint64_t inode = 0;
  uint32_t drops = 0;  // Only UDP's tables have them, last.
};

// Those on that local port.
std::optional<std::vector<Row>> read_rows(std::string_view table, uint16_t port) {
  constexpr size_t kMaxTableBytes = 64 << 20;
  constexpr size_t kUidField = 7;
  constexpr size_t kInodeField = 9;
  const auto text = io::read_file(cat("/proc/net/", table), kMaxTableBytes);
  if (!text) return std::nullopt;
  std::vector<Row> found;
  for (const std::string_view line : split(*text, '\n')) {
    auto fields = split(line, ' ');  // "0: 0100007F:1E61 00000000:0000 0A ..."
    std::erase(fields, "");
    if (fields.size() <= kInodeField) continue;
    auto local = split(fields[1], ':');
    if (local.size() != 2 || take_hex(local[1], 4) != port) continue;
    Row& row = found.emplace_back(Row{.far_port = take_hex(split(fields[2], ':').back(), 4),
                                      .is_listening = fields[3] == "0A",
                                      .uid = static_cast<uint32_t>(parse_integer(fields[kUidField]).value_or(0)),
                                      .inode = static_cast<uint64_t>(parse_integer(fields[kInodeField]).value_or(0)),
                                      .drops = static_cast<uint32_t>(parse_integer(fields.back()).value_or(0))});
    for (uint32_t& word : row.address) word = take_hex(local[0], 8);
  }
  return found;
}

// This table does not say whether a socket is for IPv6 alone, so one on [::] is taken to serve both families.
std::optional<Sockets> read_proc(const Table& table, uint16_t port) {
  const auto rows = read_rows(table.name, port);
  if (!rows) return std::nullopt;
  Sockets found;
  for (const Row& row : *rows) {
    if (table.is_udp || row.is_listening) found.push_back(describe(table, row.inode, row.address, false, row.drops));
  }
  return found;
}

sockaddr_in address_of(int connection, int (*get)(int, sockaddr*, socklen_t*)) {
  sockaddr_in address{};
  socklen_t size = sizeof address;
  get(connection, reinterpret_cast<sockaddr*>(&address), &size);
  return address;
}

}  // namespace

std::optional<Sockets> sockets_bound_to(uint16_t port, Transport transport) {
  Sockets all;
  for (const Table& table : kTables) {
    if (transport == (table.is_udp ? Transport::tcp : Transport::udp)) continue;
    std::optional<Sockets> found = ask_sock_diag(table, port);
    if (!found) found = read_proc(table, port);
    if (found) all.insert(all.end(), found->begin(), found->end());
    if (!found && table.family == AF_INET) return std::nullopt;  // A kernel may have no IPv6 at all.
  }
  return all;
}

// A socket that has been closed has no inode, and reads as root's.
std::optional<uint32_t> user_of_caller(int connection) {
  const sockaddr_in ours = address_of(connection, getsockname);
  const sockaddr_in theirs = address_of(connection, getpeername);
  const inet_diag_req_v2 question{.sdiag_family = AF_INET,
                                  .sdiag_protocol = IPPROTO_TCP,
                                  .id = {.idiag_sport = theirs.sin_port,
                                         .idiag_dport = ours.sin_port,
                                         .idiag_src = {theirs.sin_addr.s_addr},
                                         .idiag_dst = {ours.sin_addr.s_addr},
                                         .idiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE}}};
  std::optional<uint32_t> user;
  const auto take = [&](std::string_view payload) {
    // With no such connection, the kernel answers with a listener on that port.
    const auto socket = read_front<inet_diag_msg>(payload);
    if (socket.idiag_inode != 0 && socket.idiag_state != TCP_LISTEN) user = socket.idiag_uid;
  };
  if (ask_kernel(question, false, take)) return user;

  for (const char* table : {"tcp", "tcp6"}) {
    for (const Row& row : read_rows(table, ntohs(theirs.sin_port)).value_or(std::vector<Row>())) {
      if (row.far_port == ntohs(ours.sin_port) && row.inode != 0) return row.uid;
    }
  }
  return std::nullopt;
}

}  // namespace fleet::game
