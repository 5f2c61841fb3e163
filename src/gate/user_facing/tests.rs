//! Which changes are user-facing, as tables.

use super::*;

#[track_caller]
fn check(is_facing: bool, paths: &str) {
    for path in paths.split_whitespace() {
        for (old, new) in [("", "a"), ("a", "b"), ("a", "")] {
            assert_eq!(is_user_facing(&Change::of(path, old, new)), is_facing, "{path}");
        }
    }
}

#[test]
fn what_exists_to_be_seen_counts() {
    check(true, "index.html Site.CSS a/b.scss src/App.tsx src/App.vue src/routes/+page.svelte blog/post.mdx");
    check(
        true,
        "app/views/a/show.html.erb shop/templates/cart.html resources/views/home.blade.php base.html.j2",
    );
    check(true, "Pages/Index.cshtml lib/web/live/a.html.heex ui/home.templ views/home.hbs templates/a.twig");
    check(true, "favicon.ico public/logo.svg src/assets/demo.png fonts/inter.woff2 content/about.md");
    check(
        true,
        "config/locales/de.yml src/i18n/en.json po/de.po resources/messages_de.properties messages/en.json",
    );
    check(true, "src/pages/docs/index.tsx app/views/reports/index.html.erb templates/report.html");
}

#[test]
fn scripts_count_by_their_place() {
    check(
        true,
        "public/app.js server/static/main.js client/api/users.ts src/components/list.ts src/hooks/a.ts",
    );
    check(true, "src/app/a.component.ts tailwind.config.js app/javascript/controllers/menu.js");
    check(false, "server.js src/index.ts server/hooks/a.js web/pages/api/a.ts web/app/api/a/route.ts");
    check(false, "scripts/build.mjs web/eslint.config.js web/types.d.ts web/db.server.ts");
}

#[test]
fn the_rest_of_a_repository_does_not() {
    check(
        false,
        "src/App.test.tsx tests/page.html e2e/a.ts src/__snapshots__/a.snap src/A.stories.tsx a.cy.tsx",
    );
    check(false, "README.md docs/index.html docs/assets/a.png screenshot.png content/README.md notes.txt");
    check(
        false,
        ".github/workflows/ci.yml .github/logo.png web/package.json web/package-lock.json yarn.lock",
    );
    check(false, "coverage/index.html htmlcov/a.css playwright-report/index.html lighthouse-report.html");
    check(false, "src/main.rs app/views.py app/models/user.rb web/handler.go db/schema.sql Dockerfile");
    check(false, "roles/web/templates/nginx.conf.j2 chart/templates/_helpers.tpl config/database.yml.erb");
}

#[test]
fn code_counts_by_what_it_says() {
    let link = "a = '<a href=\"/\">x</a>'\n";
    for (path, old, new, is_facing) in [
        ("app.js", "", "document.querySelector('#a').textContent = 1", true),
        ("src/cart.ts", "import { ref } from 'vue'", "", true),
        ("src/store.js", "", "const document = await find(); document.save(); window.push(1)", false),
        ("server.js", "", "res.end(`<h1>Hello</h1>`)", true),
        ("app.py", "P = '''<!DOCTYPE html>\nHi\n'''", "P = '''<!DOCTYPE html>\nHo\n'''", true),
        ("app.py", "", "import streamlit as st", true),
        ("src/app.rs", "", "view! { <Counter/> }", true),
        ("index.php", "", "<div class=\"a\"><?= $a ?></div>", true),
        ("home.tmpl", "", "<p>{{.Name}}</p>", true),
        ("util.py", link, "a = 1", true),
        ("util.py", link, &format!("{link}b = 2"), false),
        ("A.java", "", "/**\n * <p>Adds.</p>\n */\nList<Item> a;", false),
        ("tests/test_page.py", "", "assert '</html>' in page", false),
    ] {
        assert_eq!(is_user_facing(&Change::of(path, old, new)), is_facing, "{path}: {new}");
    }
}

#[test]
fn a_file_that_is_moved_out_of_sight_counts() {
    let old = Change::of("public/a.png", "a", "").old;
    let new = Change::of("docs/a.png", "", "a").new;
    assert!(is_user_facing(&Change { old, new }));
    assert!(!is_user_facing(&Change::default()));
}
