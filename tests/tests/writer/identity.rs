//! Projects, workspaces, runs, and which writer owns a checkout.

use std::fs;

use shoal_tests::system::link_directory;
use shoal_tests::{Agent, World, git, refused, text};
use shoal_wire::Code;
use shoal_wire::claims::{Claimed, Renew};
use shoal_wire::failpoints::Action;
use shoal_wire::sessions::{Attach, DescribeProject, Detach, SessionState};

pub fn repository(world: &World) {
    world.put("a.txt", "one\n");
    git(&world.project, &["init", "-q"]);
    git(&world.project, &["add", "."]);
    git(&world.project, &["commit", "-qm", "first"]);
}

fn sessions(world: &World) -> Vec<(String, SessionState)> {
    let project = world.client().call(DescribeProject { directory: text(&world.project) }).unwrap();
    project.sessions.into_iter().map(|session| (session.id, session.state)).collect()
}

#[test]
#[cfg_attr(feature = "wine", ignore = "Wine has no junctions")]
fn one_directory_is_one_workspace_by_any_link() {
    let world = World::started();
    link_directory(&world.project, &world.root.join("link"));
    let (mut a, mut b) = (world.agent("a"), world.agent_in("b", &world.root.join("link")));
    assert_eq!(a.attached.workspace, b.attached.workspace);
    assert_eq!(a.attached.workspace.root, text(&world.project));
    b.report(SessionState::Running);
    assert_eq!(sessions(&world), [("a".into(), SessionState::Idle), ("b".into(), SessionState::Running)]);
    a.claim(&["x"]);
    assert!(matches!(b.try_claim(&["x"]), Claimed::Busy(_)));
}

#[test]
#[cfg_attr(feature = "wine", ignore = "Wine has no Git")]
fn worktrees_share_a_project_and_clones_do_not() {
    let world = World::started();
    repository(&world);
    git(&world.project, &["worktree", "add", "-q", "../tree"]);
    git(&world.root, &["clone", "-q", "project", "one"]);
    git(&world.root, &["clone", "-q", "project", "two"]);
    let [mut main, mut tree, one, two] =
        ["project", "tree", "one", "two"].map(|name| world.agent_in(name, &world.root.join(name)));
    assert_eq!(main.attached.workspace.project_id, tree.attached.workspace.project_id);
    assert_ne!(main.attached.workspace.workspace_id, tree.attached.workspace.workspace_id);
    assert_ne!(one.attached.workspace.project_id, two.attached.workspace.project_id);
    main.claim(&["a.txt"]);
    tree.claim(&["a.txt"]);
    assert_eq!(sessions(&world).len(), 2);
}

#[test]
#[cfg_attr(feature = "wine", ignore = "Wine has no Git")]
fn a_file_has_one_claim_and_one_history_from_any_root() {
    let world = World::started();
    repository(&world);
    world.put("src/b.txt", "");
    git(&world.root, &["clone", "-q", "project", "library"]);
    git(&world.project, &["submodule", "add", "-q", "../library", "module"]);
    git(&world.project, &["worktree", "add", "-q", "tree"]);
    let mut top = world.agent("top");
    assert_eq!(
        world.agent_in("below", &world.project.join("src")).attached.workspace,
        top.attached.workspace
    );

    for nested in ["module", "tree"] {
        let (mut inner, path) =
            (world.agent_in(nested, &world.project.join(nested)), format!("{nested}/a.txt"));
        assert_eq!(inner.attached.workspace.root, top.path(nested));
        top.write(&path, "from the top");
        inner.write("a.txt", "from inside");
        assert_eq!(top.changes(&path).len(), 2);
        inner.claim(&["a.txt"]);
        refused(top.try_write(&path, Some("from inside"), "no"), Code::FileBusy);
    }
}

#[test]
fn a_dead_session_is_offline_and_its_old_run_is_stale() {
    let world = World::started();
    let mut first = world.agent("b");
    first.report(SessionState::Running);
    first.hang_up();
    assert_eq!(sessions(&world), [("b".into(), SessionState::Offline)]);

    let carry =
        Attach { incarnation: Some(first.attached.incarnation), ..Agent::attachment("b", &world.project) };
    let mut carried = Agent::attach(world.client(), carry.clone()).unwrap();
    assert_eq!(carried.attached.incarnation, first.attached.incarnation);
    carried.write("x", "same run");

    let mut resumed = world.agent("b");
    assert!(resumed.attached.incarnation > first.attached.incarnation);
    refused(world.client().call(carry), Code::StaleInstance);
    refused(carried.try_write("y", None, "dead run"), Code::StaleInstance);
    carried.hang_up();
    resumed.write("y", "the old connection's end does not disturb the new one");
}

#[test]
fn of_two_runs_begun_at_once_only_one_can_act() {
    let world = World::started();
    let mut clients = [world.client(), world.client()];
    let sent = clients.each_mut().map(|client| client.send(Agent::attachment("a", &world.project), &[]));
    for (client, sent) in clients.iter_mut().zip(sent) {
        let _ = client.receive(sent);
    }
    let renewals = clients.each_mut().map(|client| client.call(Renew { session: "a".into() }));
    assert_eq!(renewals.iter().filter(|renewal| renewal.is_ok()).count(), 1);
}

#[test]
fn a_run_replaced_while_its_write_is_under_way_commits_nothing() {
    let world = World::started();
    let mut old = world.agent("a");
    world.arm("stage", Action::Pause);
    let publish = old.replacement("x", None, "late");
    let sent = old.send(publish, b"late");
    world.await_pause("stage");
    let _new = world.agent("a");
    world.disarm("stage");
    refused(old.receive(sent), Code::StaleInstance);
    assert!(world.names().is_empty());
}

#[test]
fn a_call_cannot_act_as_another_session() {
    let world = World::started();
    let (a, mut b) = (world.agent("a"), world.agent("b"));
    refused(b.publish(a.replacement("x", None, "forged"), "forged"), Code::StaleInstance);
    refused(b.call(a.claiming(&["x"])), Code::StaleInstance);
    refused(b.call(Detach { session: "a".into() }), Code::StaleInstance);
    assert!(world.names().is_empty());
}

#[test]
#[cfg_attr(feature = "wine", ignore = "Wine has no junctions")]
fn a_session_above_the_state_directory_works_but_cannot_write_in_it() {
    let world = World::started();
    let mut a = world.agent_in("a", &world.root);
    a.write("notes.txt", "fine");
    link_directory(&world.state, &world.root.join("door"));
    for path in ["state/config.toml", "door/config.toml", "project/../state/new/file"] {
        assert!(refused(a.try_write(path, None, "no"), Code::PathNotAllowed).cause.contains("Shoal's own"));
    }
}

#[test]
fn two_writers_never_own_the_same_or_nested_checkouts() {
    let first = World::started();
    let mut second = World::unstarted();
    let mut serve = second.serve_command(&[]);
    serve.envs(["HOME", "TMPDIR", "XDG_STATE_HOME", "XDG_RUNTIME_DIR"].map(|key| (key, &second.root)));
    second.launch(serve);
    first.put("inner/x", "");
    fs::create_dir(first.root.join("beside")).unwrap();
    let (mut owner, mut nested) =
        (first.agent("owner"), first.agent_in("nested", &first.project.join("inner")));

    for directory in [first.project.clone(), first.project.join("inner"), first.root.clone()] {
        let refusal = refused(
            second.client().call(Agent::attachment("late", &directory)),
            Code::CoordinatorUnavailable,
        );
        // Windows does not say who holds a lock.
        assert!(cfg!(windows) || refusal.cause.contains(&text(&first.state)), "{refusal}");
    }
    let mut stranger = second.agent_in("stranger", &first.root.join("beside"));
    refused(stranger.try_write("../project/y", None, "no"), Code::CoordinatorUnavailable);

    owner.hang_up();
    refused(second.client().call(Agent::attachment("late", &first.project)), Code::CoordinatorUnavailable);
    stranger.write("../project/y", "only the inner directory is still owned");
    nested.hang_up();
    second.agent_in("late", &first.project);
}

#[test]
fn a_loose_file_is_owned_without_its_directory() {
    let (first, second) = (World::started(), World::started());
    let (mut a, mut b) = (first.agent("a"), second.agent("b"));
    let [taken, free] = ["taken", "free"].map(|name| text(&first.root.join(name)));
    a.claim(&[&taken]);
    refused(b.try_write(&taken, None, "no"), Code::CoordinatorUnavailable);
    b.write(&free, "yes");
}

#[test]
#[cfg_attr(feature = "wine", ignore = "Wine has no Git")]
fn git_sees_only_the_change_and_needs_no_lock_to_be_free() {
    let world = World::started();
    repository(&world);
    let mut a = world.agent("a");
    world.put(".git/index.lock", "");
    for round in 0..5 {
        a.write("a.txt", &format!("round {round}"));
        assert_eq!(world.names(), [".git", "a.txt"]);
    }
    fs::remove_file(world.project.join(".git/index.lock")).unwrap();
    assert_eq!(git(&world.project, &["status", "--porcelain", "--ignored"]), " M a.txt\n");
}

#[test]
fn a_request_to_attach_that_comes_late_leaves_the_run_with_its_newer_connection() {
    let world = World::started();
    let (given_up, present) = (world.client(), world.client());
    let attach = Attach { run: Some("first".into()), ..Agent::attachment("a", &world.project) };
    let mut a = Agent::attach(present, attach.clone()).unwrap();
    refused(Agent::attach(given_up, attach.clone()).map(drop), Code::StaleInstance);
    a.write("x", "it is still the owner");

    let next = Agent::attach(world.client(), Attach { run: Some("second".into()), ..attach }).unwrap();
    assert_eq!(next.attached.incarnation, a.attached.incarnation + 1);
}
