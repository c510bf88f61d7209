// A C++14 wrapper for tiletune.h: default-initialized structs, plans that free themselves, and exceptions.
#ifndef TILETUNE_TILETUNE_HPP
#define TILETUNE_TILETUNE_HPP

#include <dlfcn.h>
#include <tiletune/tiletune.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

namespace tiletune {
// Rename this namespace in any release that grows a struct or class. Otherwise, code built against different
// releases could be linked to one copy of a constructor, and overrun the smaller struct. Keep the old name as
// an alias.
inline namespace api4 {

class Error : public std::runtime_error {
 public:
  Error(tiletune_status status, const char* cause) : std::runtime_error(cause), status_(status) {}
  tiletune_status status() const noexcept { return status_; }

 private:
  tiletune_status status_;
};

inline void check_status(tiletune_status status) {
  if (status != TILETUNE_OK) throw Error(status, tiletune_last_error());
}

struct GemmDesc : tiletune_gemm_desc {
  GemmDesc() : tiletune_gemm_desc TILETUNE_GEMM_DESC_INIT {}
};
struct GemmArgs : tiletune_gemm_args {
  GemmArgs() : tiletune_gemm_args TILETUNE_GEMM_ARGS_INIT {}
};
struct AttentionDesc : tiletune_attention_desc {
  AttentionDesc() : tiletune_attention_desc TILETUNE_ATTENTION_DESC_INIT {}

  // See tiletune_round_attention.
  AttentionDesc rounded() const {
    AttentionDesc copy = *this;
    check_status(tiletune_round_attention(&copy));
    return copy;
  }
};
struct AttentionArgs : tiletune_attention_args {
  AttentionArgs() : tiletune_attention_args TILETUNE_ATTENTION_ARGS_INIT {}
};

struct BestQuery : tiletune_query {
  BestQuery() : tiletune_query TILETUNE_QUERY_INIT {}
};

struct Best {
  struct Field {
    std::string name;
    std::string text;
    std::int64_t number;
    bool is_number;
    int kind = TILETUNE_FIELD_WORD;
  };

  explicit Best(const tiletune_query& query) {
    const tiletune_answer* answer = nullptr;
    check_status(tiletune_best(&query, &answer));
    perfconfig = answer->perfconfig;
    match = answer->match;
    warning = answer->warning;
    stale = answer->stale != 0;
    // Not a weak symbol, which some linkers make strong: the program must load with the first release too.
    static const auto answer_size =
        reinterpret_cast<size_t (*)()>(dlsym(RTLD_DEFAULT, "tiletune_answer_size"));
    if (answer_size == nullptr) return;
    const bool has_kinds = answer_size() > offsetof(tiletune_answer, field_kinds);
    build = answer->build;
    applies = answer->applies;
    for (size_t index = 0; index < answer->field_count; ++index) {
      const tiletune_field& field = answer->fields[index];
      const int plain_kind = field.is_number != 0 ? TILETUNE_FIELD_WHOLE : TILETUNE_FIELD_WORD;
      fields.push_back({field.name, field.text, field.number, field.is_number != 0,
                        has_kinds ? answer->field_kinds[index] : plain_kind});
    }
  }

  std::string perfconfig;
  std::string match;
  std::string warning;
  bool stale = false;
  std::string build;
  std::string applies = "unknown";
  std::vector<Field> fields;
};

// Copies share one plan.
class Plan {
 public:
  std::string problem() const { return info("problem"); }
  std::string perfconfig() const { return info("perfconfig"); }
  std::string match() const { return info("match"); }
  bool stale() const { return info("stale") == "true"; }
  std::string warning() const { return info("warning"); }
  std::string stand_in() const { return info("stand_in"); }
  void wait() const { check(tiletune_plan_wait(get())); }

 protected:
  template <class Desc>
  Plan(tiletune_status (*make)(const Desc*, tiletune_plan**), const Desc& desc) {
    tiletune_plan* plan = nullptr;
    check(make(&desc, &plan));
    plan_.reset(plan, tiletune_plan_destroy);
  }

  static void check(tiletune_status status) { check_status(status); }
  const tiletune_plan* get() const { return plan_.get(); }

 private:
  std::string info(const char* name) const {
    const char* text = tiletune_plan_info(get(), name);
    return text == nullptr ? "" : text;
  }

  std::shared_ptr<tiletune_plan> plan_;
};

class Gemm : public Plan {
 public:
  explicit Gemm(const tiletune_gemm_desc& desc) : Plan(tiletune_plan_gemm, desc) {}
  void operator()(const tiletune_gemm_args& args) const { check(tiletune_gemm(get(), &args)); }
};

class Attention : public Plan {
 public:
  explicit Attention(const tiletune_attention_desc& desc) : Plan(tiletune_plan_attention, desc) {}
  void operator()(const tiletune_attention_args& args) const { check(tiletune_attention(get(), &args)); }
};

}  // namespace api4

// Earlier releases named it so.
namespace api = api4;   // NOLINT(misc-unused-alias-decls)
namespace api2 = api4;  // NOLINT(misc-unused-alias-decls)
namespace api3 = api4;  // NOLINT(misc-unused-alias-decls)

}  // namespace tiletune

#endif
