// The dialects' bytes. Whole conversations over real sockets are in e2e/.

#include <gtest/gtest.h>
#include <filesystem>
#include <fstream>

#include "base/text.h"
#include "config/config_file.h"
#include "io/process.h"
#include "rcon/dialect.h"
#include "rcon/player_count.h"

namespace fleet::rcon {

namespace {

using namespace std::string_literals;

std::string packet(char id, char type, const std::string& body) {
  const auto field = [](char value) { return value + std::string(3, value < 0 ? '\xff' : '\0'); };
  return field(static_cast<char>(body.size() + 10)) + field(id) + field(type) + body + "\0\0"s;
}

// The outcome of one command, given what the server sends.
std::string converse(Dialect& dialect, const std::vector<std::string>& pieces) {
  if (const std::string corpus = io::environment("TEST_CORPUS"); !corpus.empty() && pieces.size() < 5) {
    std::filesystem::create_directories(corpus + "/console");
    std::ofstream(cat(corpus, "/console/", std::hash<std::string>()(join(pieces, "")) >> 1)) << join(pieces, "~");
  }
  NextStep turn = dialect.ask("status");
  for (const std::string& piece : pieces) {
    turn = dialect.receive(piece);
    if (turn.outcome) return *turn.outcome ? **turn.outcome : cat("error: ", turn.outcome->error().code.str());
  }
  return turn.silence_ends_answer ? dialect.take_answer() : "waiting";
}

std::vector<std::string> cut_at_random(std::string_view bytes, Random& random) {
  std::vector<std::string> pieces;
  for (; !bytes.empty(); bytes.remove_prefix(pieces.back().size())) {
    pieces.emplace_back(bytes.substr(0, random.between(1, 40)));
  }
  return pieces;
}

TEST(Dialects, AStreamMeansTheSameHoweverItIsCut) {
  const std::string source = packet(1, 0, "") + packet(1, 2, "") + packet(0, 0, "Keep Alive") + packet(3, 0, "one, ") +
                             packet(3, 0, "two") + packet(4, 0, "");
  const std::string econ =
      "Enter password:\n\0\0Authentication successful. Access granted.\n\0\0[server]: cid=0 "
      "cmd='status'\n\0\0[server]: id=0\n\0\0"
      "[server]: cid=0 cmd='echo NONCE'\n\0\0[console]: NONCE\n\0\0"s;
  for (uint64_t seed = 0; seed < 200; ++seed) {
    Random random(seed);
    ASSERT_EQ(converse(*make_source("pw", {}), seed == 0 ? std::vector{source} : cut_at_random(source, random)),
              "one, two");
    ASSERT_EQ(converse(*make_econ("pw", "NONCE"), seed == 0 ? std::vector{econ} : cut_at_random(econ, random)),
              "[server]: id=0\n");
  }
}

TEST(Dialects, SourceSendsItsMarkerOnlyOnceTheAnswerHasBegun) {
  const auto dialect = make_source("pw", {});
  EXPECT_EQ(dialect->ask("list").send, std::vector{packet(1, 3, "pw")});
  EXPECT_EQ(dialect->receive(packet(1, 2, "")).send, std::vector{packet(3, 2, "list")});
  EXPECT_EQ(dialect->receive(packet(3, 0, "x")).send, std::vector{packet(4, 0, "")});
}

TEST(Dialects, RefusalsAndNonsenseAreErrors) {
  bool apart = false;
  EXPECT_EQ(converse(*make_source("pw", {}), {packet(-1, 2, "")}), "error: refused");
  EXPECT_EQ(converse(*make_source("pw", {}), {"HTTP/1.1 400 Bad Request"}), "error: nonsense");
  EXPECT_EQ(converse(*make_quake3("pw"), {"\xff\xff\xff\xffprint\nBad rconpassword.\n"}), "error: refused");
  EXPECT_EQ(converse(*make_econ("pw", "N"), {"Enter password:\n", "Wrong password 1/3.\n"}), "error: refused");
  EXPECT_EQ(converse(*make_econ("pw", "N"), {"SSH-2.0\n"}), "error: nonsense");
  EXPECT_EQ(converse(*make_a2s(apart), {"\xff\xff\xff\xffI\x11name\0map\0"s}), "error: nonsense");
  EXPECT_EQ(converse(*make_a2s(apart), std::vector(4, "\xff\xff\xff\xff"s + "Aabcd")), "error: nonsense");
  EXPECT_EQ(converse(*make_econ("pw", "N"), std::vector(20, std::string(60'000, 'x'))), "error: nonsense");
}

TEST(Dialects, AGameThatOnceShowedMoreBotsThanPlayersCountsThemApart) {
  bool apart = false;
  const auto humans = [&](char players, char bots) {
    return converse(*make_a2s(apart), {"\xff\xff\xff\xffI\x11n\0m\0f\0g\0\x0a\0"s + players + '\x18' + bots})
        .substr(0, 8);
  };
  EXPECT_EQ(humans(7, 7), "0 humans");
  EXPECT_EQ(humans(1, 7), "1 humans");
  EXPECT_EQ(humans(7, 7), "7 humans");
}

TEST(Dialects, DatagramsAreJoinedOrPutIntoWords) {
  bool apart = false;
  EXPECT_EQ(
      converse(*make_quake3("pw"), {"\xff\xff\xff\xffprint\nmap: q3dm1\n 0  ", "\xff\xff\xff\xffprint\n   0 Sarge\n"}),
      "map: q3dm1\n 0     0 Sarge\n");
  EXPECT_EQ(converse(*make_a2s(apart), {"\xff\xff\xff\xffI\x11n\0m\0f\0g\0\x0a\0\x09\x18\x02"s}),
            "7 humans, 2 bots, 9 players, 24 max");
}

int64_t count(const char* preset, std::string_view answer) {
  return PlayerCount(config::read_config(Json{{"console", {{"preset", preset}}}}.dump())->integration.rcon)
      .read(answer)
      .value_or(-1);
}

TEST(PlayerCount, PresetsTellAnEmptyServerFromAnUnknownAnswer) {
  EXPECT_EQ(count("quake3",
                  "map: q3dm17\nnum score ping name\n--- ----- ----\n  0     0    0 Sarge ^7bot 16384\n  1    -2 CNCT "
                  "12 ^7x 1\n"),
            2);
  EXPECT_EQ(count("quake3", "map: q3dm17\nnum score ping name\n--- ----- ----\n"), 0);
  EXPECT_EQ(count("quake3", "Server is not running.\n"), -1);
  EXPECT_EQ(count("ark", "No Players Connected \n"), 0);
  EXPECT_EQ(count("ark", "Server received, But no response!!"), -1);
  EXPECT_EQ(count("palworld", "name,playeruid,steamid\r\n"), 0);
  EXPECT_EQ(count("minecraft",
                  "\x1b[33mThere are \xa7"
                  "c0/20"),
            0);
  EXPECT_EQ(count("teeworlds", ""), 0);
  EXPECT_EQ(count("teeworlds",
                  "2026-01-01 10:00:00 I server: id=0 addr=<{1}> name='a'\n2026-01-01 10:00:00 I chat: 0:-2:a: I "
                  "server: id=1 addr=\n"),
            1);
}

TEST(PlayerCount, MinecraftsHiddenPlayersCountButNotItsLimit) {
  EXPECT_EQ(count("minecraft", "There are 0/2 out of maximum 40 players online."), 2);
  EXPECT_EQ(count("minecraft", "There are 17/3 out of maximum 40 players online."), 20);
  EXPECT_EQ(count("minecraft", "There are 5 out of maximum 40 players online."), 5);
  EXPECT_EQ(count("minecraft", "There are 3/20 players online:"), 3);
}

TEST(PlayerCount, ARowThatAPresetCannotExplainIsAPlayer) {
  EXPECT_EQ(count("palworld", "name,playeruid,steamid\nann,,steam_76561\n"), 1);
  EXPECT_EQ(count("ark", "0. ann, 0001\n1. bo, eos:0002-ab \n \n"), 2);
  EXPECT_EQ(count("quake3", "map: q3dm17\ncl score ping name\n-- ----- ----\n 0     0 LOAD ann\n"), 1);
  EXPECT_EQ(count("teeworlds", "[12:00:00][server]: id=0 name='a'\n[12:00:00][game]: start round\n"), 1);

  const Json own{{"console", {{"preset", "quake3"}}}, {"integration", {{"rcon", {{"playerCountPattern", "human$"}}}}}};
  EXPECT_EQ(PlayerCount(config::read_config(own.dump())->integration.rcon).read("map: a\n0 bot\n1 human"), 1);
}

TEST(PlayerCount, WithoutAPatternItIsTheFirstInteger) {
  const PlayerCount players({});
  EXPECT_EQ(players.read("online: 12 of 30"), 12);
  EXPECT_EQ(players.read("no digits"), std::nullopt);
}

}  // namespace

}  // namespace fleet::rcon
