#pragma once

#include <string_view>

// What we write on our pods.
namespace fleet::kubernetes {

inline constexpr std::string_view kManagerLabel = "app.kubernetes.io/managed-by";
inline constexpr std::string_view kManager = "fleet-discovery";
inline constexpr std::string_view kDeploymentLabel = "fleet-discovery/deployment";
inline constexpr std::string_view kRevisionLabel = "fleet-discovery/revision";
inline constexpr std::string_view kLaunchLabel = "fleet-discovery/launch";
inline constexpr std::string_view kStoreLabel = "fleet-discovery/store";
inline constexpr std::string_view kInUseLabel = "fleet-discovery/in-use";  // Our disruption budget selects it.

inline constexpr std::string_view kAppAnnotation = "fleet-discovery/app";    // Not every app's id can be a label.
inline constexpr std::string_view kRoleAnnotation = "fleet-discovery/role";  // For a store that has lost its launch.
inline constexpr std::string_view kGameAnnotation = "fleet-discovery/game-container";
inline constexpr std::string_view kEvictableAnnotation = "cluster-autoscaler.kubernetes.io/safe-to-evict";

// The secret, in each namespace, whose value ends every pod's token.
inline constexpr std::string_view kKeySecret = "fleet-pod-key";
inline constexpr std::string_view kKeyEntry = "key";
inline constexpr std::string_view kKeyInToken = "$(FLEET_TOKEN)";  // The kubelet puts the key in its place.

}  // namespace fleet::kubernetes
