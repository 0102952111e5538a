/* SPDX-License-Identifier: MIT */

#include "daemon/naming/file.h"
#include "tests/unit/container-host.h"

#define ONE "/user.slice/user-1001.slice/user@1001.service"
#define TWO "/user.slice/user-1002.slice/user@1002.service"
#define ROOTLESS(manager, id) manager "/user.slice/libpod-" id ".scope"
#define STORAGE "/.local/share/containers/storage"
#define LIST STORAGE "/overlay-containers/containers.json"
#define PODMAN(id, name) "container podman " id " name=" name " image=localhost/app:1"

static void set_up_one(const char *list)
{
	host_delegate(ONE, 1001);
	host_write("/home/one" LIST, list);
	host_give("/home/one", 1001);
}

static void rootless_podman_and_docker(void **state)
{
	host_write("/home/one/.local/share/docker/containers/" ID2 "/config.v2.json",
		   "{'Name':'/db','Config':{'Labels':{'io.kubernetes.pod.name':'cart-0',"
		   "'io.kubernetes.pod.namespace':'shop'}}}");
	set_up_one(PODMAN_JSON(ID, "web"));

	assert_becomes(ROOTLESS(ONE, ID), PODMAN(ID, "web"));
	assert_becomes(ONE "/user.slice/docker-" ID2 ".scope", "container docker " ID2 " name=db");
	assert_string_equal(host_resolve("web"), ROOTLESS(ONE, ID));
	assert_string_equal(host_resolve("3f2"), ROOTLESS(ONE, ID));
}

static void user_cgroup_named_after_a_container_gets_nothing(void **state)
{
	host_write(PODMAN_FILE, PODMAN_JSON(ID, "web"));
	set_up_one("[]");

	assert_stays(ROOTLESS(ONE, ID), "cgroup");
	assert_string_equal(host_resolve("web"), "");
	assert_string_equal(host_resolve(ID), "");
}

static void user_cgroup_named_after_a_unit_pod_or_machine_gets_nothing(void **state)
{
	host_delegate(ONE, 1001);
	host_delegate("/odd.slice", 1001);

	assert_string_equal(host_describe(ONE "/app.slice/ssh.service"), "cgroup");
	assert_string_equal(host_describe("/odd.slice/ssh.service"), "cgroup");
	assert_string_equal(host_describe("/odd.slice/inner.slice/ssh.service"), "cgroup");
	assert_string_equal(host_describe(ONE POD_CGROUP), "cgroup");
	assert_string_equal(host_describe(ONE "/lxc.payload.web"), "cgroup");
	assert_string_equal(host_resolve("ssh.service"), "");
	assert_string_equal(host_resolve(POD_UID), "");
	assert_string_equal(host_resolve("web"), "");
}

static void forged_files_lose_to_roots_container_whichever_came_first(void **state)
{
	host_write(PODMAN_FILE, PODMAN_JSON(ID, "web"));
	set_up_one(PODMAN_JSON(ID, "forged"));
	assert_becomes(ROOTLESS(ONE, ID), PODMAN(ID, "forged"));

	assert_stays(PODMAN_CGROUP(ID), PODMAN(ID, "web"));
	assert_string_equal(host_describe(ROOTLESS(ONE, ID)), "cgroup");
	assert_stays(ONE "/libpod-" ID, "cgroup");
	assert_string_equal(host_resolve(ID), PODMAN_CGROUP(ID));
	assert_string_equal(host_resolve("forged"), "");
}

static void id_stays_with_the_first_user(void **state)
{
	set_up_one(PODMAN_JSON(ID, "web"));
	host_delegate(TWO, 1002);
	host_write("/home/two" LIST, "[" PODMAN_ENTRY(ID, "copy") "," PODMAN_ENTRY(ID2, "own") "]");
	host_give("/home/two", 1002);

	assert_becomes(ROOTLESS(ONE, ID), PODMAN(ID, "web"));
	host_cgroup(ROOTLESS(TWO, ID));
	assert_becomes(ROOTLESS(TWO, ID2), PODMAN(ID2, "own"));
	assert_string_equal(host_describe(ROOTLESS(TWO, ID)), "cgroup");
	assert_string_equal(host_resolve(ID), ROOTLESS(ONE, ID));
}

static void users_name_never_makes_roots_target_ambiguous(void **state)
{
	set_up_one(PODMAN_JSON(ID, "web"));
	assert_becomes(ROOTLESS(ONE, ID), PODMAN(ID, "web"));

	host_cgroup("/system.slice/web.service");
	assert_string_equal(host_resolve("web"), "/system.slice/web.service");
	host_write(DOCKER_FILE(ID2), DOCKER_JSON("web"));
	host_settled(DOCKER_CGROUP(ID2));
	assert_string_equal(host_resolve("web"), DOCKER_CGROUP(ID2));
	assert_string_equal(host_resolve("3f"), DOCKER_CGROUP(ID2));
	assert_string_equal(host_resolve("3f2"), ROOTLESS(ONE, ID));
}

static void delegation_after_the_first_child_is_noticed(void **state)
{
	assert_string_equal(host_describe("/shared/lxc.payload.a"), "container lxc a name=a");
	host_delegate("/shared", 1001);
	assert_string_equal(host_describe("/shared/lxc.payload.b"), "cgroup");
}

static void directory_open_to_all_is_not_roots(void **state)
{
	host_write(DOCKER_FILE(ID), DOCKER_JSON("web"));
	host_cgroup("/docker");
	assert_int_equal(chmod(host_cgroup_directory("/docker"), 0777), 0);
	assert_stays("/docker/" ID, "cgroup");
}

static void parent_that_is_gone_or_replaced_is_not_roots(void **state)
{
	_cleanup_free_ char *aside = strdup(host_cgroup_directory("/old"));

	host_cgroup("/gone");
	assert_int_equal(rmdir(host_cgroup_directory("/gone")), 0);
	assert_string_equal(host_describe("/gone/lxc.payload.a"), "cgroup");

	/* The directory at this path is not the cgroup that the daemon knows. */
	host_cgroup("/new");
	assert_int_equal(rename(host_cgroup_directory("/new"), aside), 0);
	assert_int_equal(mkdir(host_cgroup_directory("/new"), 0755), 0);
	assert_string_equal(host_describe("/new/lxc.payload.a"), "cgroup");
}

static void containers_own_cgroups_take_nothing_of_the_hosts(void **state)
{
	host_write(DOCKER_FILE(ID), DOCKER_JSON("web"));
	assert_stays("/lxc.payload.box/docker/" ID, "container docker " ID);
	assert_stays("/lxc.payload.box/lxc.payload.web", "container lxc web name=web");
	assert_stays("/lxc.payload.box" POD_CGROUP, "pod " POD_UID);
	host_cgroup("/lxc.payload.box/system.slice/ssh.service");
	assert_string_equal(host_resolve("ssh.service"), "");

	host_cgroup(POD_CGROUP);
	host_settled(DOCKER_CGROUP(ID));
	assert_stays("/lxc.payload.box/docker/" ID, "cgroup");
	assert_stays("/lxc.payload.box/lxc.payload.web", "cgroup");
	assert_stays("/lxc.payload.box" POD_CGROUP, "cgroup");
	assert_string_equal(host_resolve("web"), DOCKER_CGROUP(ID));
}

static void what_was_below_a_container_before_it_was_known_is_nested(void **state)
{
	host_write(DOCKER_FILE(ID), DOCKER_JSON("web"));
	host_write(BUNDLES "/default/box/config.json", "{}");
	host_cgroup("/default/box/docker/" ID);

	assert_stays("/default/box", "container containerd box name=box");
	assert_stays("/default/box/docker/" ID, "container docker " ID);
	assert_string_equal(host_resolve("web"), "");
}

static void link_to_anothers_storage_leads_nowhere(void **state)
{
	host_write(PODMAN_FILE, PODMAN_JSON(ID, "secret"));
	assert_int_equal(symlink("/var/lib/containers/storage", host_file("/home/one" STORAGE)), 0);
	host_give("/home/one", 1001);
	host_delegate(ONE, 1001);
	assert_stays(ROOTLESS(ONE, ID), "cgroup");

	/* People do move their storage to another disk. */
	host_give("/var/lib/containers", 1001);
	assert_becomes(ROOTLESS(ONE, ID), PODMAN(ID, "secret"));
}

static void file_of_the_wrong_owner_is_not_read(void **state)
{
	set_up_one(PODMAN_JSON(ID, "web"));
	host_give("/home/one" LIST, 1002);
	assert_stays(ROOTLESS(ONE, ID), "cgroup");

	host_write(DOCKER_FILE(ID2), DOCKER_JSON("planted"));
	host_give(DOCKER_FILE(ID2), 1001);
	assert_stays(DOCKER_CGROUP(ID2), "container docker " ID2);
}

static void users_files_have_a_lower_limit(void **state)
{
	set_up_one(PODMAN_JSON(ID, "web"));
	assert_int_equal(truncate(host_file("/home/one" LIST), FILE_SIZE_MAX_USER + 1), 0);
	assert_stays(ROOTLESS(ONE, ID), "cgroup");
	assert_int_equal(truncate(host_file("/home/one" LIST), FILE_SIZE_MAX_USER), 0);
	assert_becomes(ROOTLESS(ONE, ID), PODMAN(ID, "web"));
}

static void users_hung_files_hold_up_nobody_else(void **state)
{
	char path[256];

	set_up_one(PODMAN_JSON(ID, "web"));
	host_delegate(TWO, 1002);
	host_hang("/home/two");
	for (unsigned int i = 0; i < 10; i++) {
		snprintf(path, sizeof(path), ROOTLESS(TWO, "%064x"), i);
		host_cgroup(path);
	}
	host_await_hung(1);

	host_write(DOCKER_FILE(ID2), DOCKER_JSON("db"));
	assert_stays(DOCKER_CGROUP(ID2), "container docker " ID2 " name=db image=nginx:1.27");
	assert_becomes(ROOTLESS(ONE, ID), PODMAN(ID, "web"));
	host_await_hung(1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		host_test(rootless_podman_and_docker),
		host_test(user_cgroup_named_after_a_container_gets_nothing),
		host_test(user_cgroup_named_after_a_unit_pod_or_machine_gets_nothing),
		host_test(forged_files_lose_to_roots_container_whichever_came_first),
		host_test(id_stays_with_the_first_user),
		host_test(users_name_never_makes_roots_target_ambiguous),
		host_test(delegation_after_the_first_child_is_noticed),
		host_test(directory_open_to_all_is_not_roots),
		host_test(parent_that_is_gone_or_replaced_is_not_roots),
		host_test(containers_own_cgroups_take_nothing_of_the_hosts),
		host_test(what_was_below_a_container_before_it_was_known_is_nested),
		host_test(link_to_anothers_storage_leads_nowhere),
		host_test(file_of_the_wrong_owner_is_not_read),
		host_test(users_files_have_a_lower_limit),
		host_test(users_hung_files_hold_up_nobody_else),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
