//! The page in a real Chromium, driven with its own mouse and keyboard over the DevTools pipe.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{ChildStdout, Command, Stdio};

use serde_json::{Value, json};
use tempfile::TempDir;

use super::{curve, folder_with};
use crate::support::{Background, needed, run, wait_until};

struct Page {
    browser: Background,
    replies: BufReader<ChildStdout>,
    session: Option<Value>,
    calls: u64,
    /// Scripts that threw, and dialogs that opened.
    surprises: Vec<Value>,
    _profile: TempDir,
}

impl Page {
    fn open(file: &Path) -> Self {
        let profile = TempDir::new().unwrap();
        // Chromium takes commands on descriptor 3 and answers on 4.
        let browser = Command::new("sh")
            .args([
                "-c",
                r#"exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1"#,
                "sh",
            ])
            .arg(needed("INFERSWEEP_CHROMIUM"))
            .args([
                "--headless",
                "--no-sandbox",
                "--disable-gpu",
                "--remote-debugging-pipe",
                "--window-size=1400,1000",
            ])
            .args([
                "--disable-background-networking",
                "--disable-component-update",
                "--no-first-run",
            ])
            .args(["--host-resolver-rules=MAP * ~NOTFOUND", "--no-proxy-server"])
            .arg(format!("--user-data-dir={}", profile.path().display()))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn();
        let mut browser = Background(browser.unwrap());
        let replies = BufReader::new(browser.0.stdout.take().unwrap());
        let mut page = Self {
            browser,
            replies,
            session: None,
            calls: 0,
            surprises: Vec::new(),
            _profile: profile,
        };
        let target = page.call("Target.createTarget", json!({"url": "about:blank"}));
        let attached = page.call(
            "Target.attachToTarget",
            json!({"targetId": target["targetId"], "flatten": true}),
        );
        page.session = Some(attached["sessionId"].clone());
        for domain in ["Page", "Runtime"] {
            page.call(&format!("{domain}.enable"), json!({}));
        }
        page.call("Performance.enable", json!({"timeDomain": "threadTicks"}));
        page.call(
            "Page.navigate",
            json!({"url": format!("file://{}", file.display())}),
        );
        wait_until("the page's script has run", || {
            page.ask("document.getElementById('filters')?.hidden") == false
        });
        page
    }

    fn call(&mut self, method: &str, params: Value) -> Value {
        self.calls += 1;
        let mut call = json!({"id": self.calls, "method": method, "params": params});
        if let Some(session) = &self.session {
            call["sessionId"] = session.clone();
        }
        write!(self.browser.0.stdin.as_mut().unwrap(), "{call}\0").unwrap();
        loop {
            let mut bytes = Vec::new();
            self.replies.read_until(0, &mut bytes).unwrap();
            assert_eq!(bytes.pop(), Some(0), "Chromium has gone");
            let reply: Value = serde_json::from_slice(&bytes).unwrap();
            assert_ne!(reply["method"], "Page.javascriptDialogOpening");
            if reply["method"] == "Runtime.exceptionThrown" {
                self.surprises.push(reply);
            } else if reply["id"] == self.calls {
                assert!(reply["error"].is_null(), "{reply}");
                return reply["result"].clone();
            }
        }
    }

    /// The value of a JavaScript expression.
    fn ask(&mut self, expression: &str) -> Value {
        let params = json!({"expression": expression, "returnByValue": true, "awaitPromise": true});
        let answer = self.call("Runtime.evaluate", params);
        assert!(
            answer["exceptionDetails"].is_null(),
            "{expression}: {answer}"
        );
        answer["result"]["value"].clone()
    }

    fn draw(&mut self) {
        self.ask("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))");
    }

    fn mouse(&mut self, selector: &str, events: &[&str]) {
        let element = format!("document.querySelector({})", json!(selector));
        self.ask(&format!("{element}.scrollIntoView({{block: 'center'}})"));
        self.draw();
        let centre = self.ask(&format!("(box => [box.x + box.width / 2, box.y + box.height / 2])({element}.getBoundingClientRect())"));
        for event in events {
            let button = if *event == "mouseMoved" {
                "none"
            } else {
                "left"
            };
            let params = json!({"type": event, "x": centre[0], "y": centre[1], "button": button, "clickCount": 1});
            self.call("Input.dispatchMouseEvent", params);
        }
        self.draw();
    }

    fn hover(&mut self, selector: &str) -> String {
        self.mouse(selector, &["mouseMoved"]);
        self.ask("tip.hidden ? '' : tip.innerText")
            .as_str()
            .unwrap()
            .to_owned()
    }

    fn click(&mut self, selector: &str) {
        self.mouse(selector, &["mouseMoved", "mousePressed", "mouseReleased"]);
    }

    fn search(&mut self, text: &str) {
        self.click("#search");
        self.call("Input.insertText", json!({"text": text}));
        self.draw();
    }

    /// The texts of the elements that are on display.
    fn shown(&mut self, selector: &str) -> Vec<String> {
        let all = format!("[...document.querySelectorAll({})]", json!(selector));
        let on_display =
            "it => [it, it.parentElement].every(it => getComputedStyle(it).display != 'none')";
        serde_json::from_value(self.ask(&format!(
            "{all}.filter({on_display}).map(it => it.textContent)"
        )))
        .unwrap()
    }

    /// The CPU time of the page's main thread so far.
    fn cpu_seconds(&mut self) -> f64 {
        let metrics = self.call("Performance.getMetrics", json!({}));
        let time = metrics["metrics"]
            .as_array()
            .unwrap()
            .iter()
            .find(|metric| metric["name"] == "TaskDuration");
        time.unwrap()["value"].as_f64().unwrap()
    }
}

impl Drop for Page {
    fn drop(&mut self) {
        // With its pipe closed, Chromium ends its helper processes and itself.
        drop(self.browser.0.stdin.take());
        let _ = self.browser.0.wait();
    }
}

fn page_of(rows: Vec<Value>) -> (Page, TempDir) {
    let dir = folder_with(&[("agg_bmk.json", rows)]);
    run(dir.path(), &["report", "agg_bmk.json"]).exits(0);
    (Page::open(&dir.path().join("report.html")), dir)
}

#[test]
#[ignore = "needs INFERSWEEP_CHROMIUM"]
fn hover_filters_and_sorting_work_on_a_config_named_like_a_script() {
    let name = "</script><script>alert(1)</script><img src=x onerror=alert(2)>";
    let mut odd = curve("mi355x", "sglang", 8, 0.7, 4);
    odd.iter_mut()
        .for_each(|row| row["infersweep"] = json!({"config": name}));
    let (mut page, _dir) = page_of(
        [
            odd,
            curve("b200", "vllm", 4, 1.0, 4),
            curve("b200", "vllm", 16, 0.5, 1),
        ]
        .concat(),
    );

    let tip = page.hover("[data-p='2']");
    assert!(
        tip.starts_with(name) && tip.contains("Topology\nTP8") && tip.contains("Conc\n9"),
        "{tip}"
    );
    assert_eq!(page.hover("h1"), "");
    assert_eq!(
        page.ask("[document.scripts.length, document.images.length]"),
        json!([1, 0])
    );

    let throughputs = ".points td:nth-child(5)";
    page.click(".points th:nth-child(5)");
    assert_eq!(
        page.shown(throughputs),
        [
            "53.0", "148", "424", "514", "972", "1,455", "1,470", "2,778", "4,157"
        ]
    );
    page.click(".points th:nth-child(5)");
    assert_eq!(page.shown(throughputs)[0], "4,157");

    page.click("#frontier");
    assert_eq!(
        (page.shown(throughputs).len(), page.shown("[data-p]").len()),
        (8, 8 * 4)
    );
    page.click(".legend button");
    assert_eq!(page.shown(throughputs), ["4,157", "2,778", "1,470", "424"]);
    assert_eq!(page.shown("g.series").len(), 4);
    page.click(".legend button");

    page.search("ALERT");
    assert_eq!(
        (page.shown(".legend li"), page.shown("#shown")),
        (vec![name.to_owned()], vec!["4 of 9 points".to_owned()])
    );
    page.ask("document.querySelector('[data-facet=gpu]').focus()");
    page.call(
        "Input.dispatchKeyEvent",
        json!({"type": "char", "text": "b"}),
    );
    assert_eq!(page.shown("#shown"), ["0 of 9 points"]);

    let background = |page: &mut Page, scheme: &str| {
        page.call(
            "Emulation.setEmulatedMedia",
            json!({"features": [{"name": "prefers-color-scheme", "value": scheme}]}),
        );
        page.ask("getComputedStyle(document.body).backgroundColor")
    };
    assert_ne!(
        background(&mut page, "light"),
        background(&mut page, "dark")
    );
    assert_eq!(page.surprises, [Value::Null; 0]);
}

/// With `--nocapture` it prints what each step cost.
#[test]
#[ignore = "needs INFERSWEEP_CHROMIUM"]
fn five_thousand_points_on_one_plot_still_work() {
    let config = |number: u32| {
        curve(
            "b200",
            &format!("engine{number:03}"),
            4,
            1.0 + f64::from(number) / 100.0,
            50,
        )
    };
    let (mut page, _dir) = page_of((0..100).flat_map(config).collect());
    let mut spent = 0.0;
    let mut lap = |page: &mut Page, step: &str| {
        page.draw();
        let before = std::mem::replace(&mut spent, page.cpu_seconds());
        eprintln!("{step}: {:.2} s of CPU", spent - before);
    };
    lap(&mut page, "load");
    assert!(
        page.hover("[data-p='4999']")
            .starts_with("model-fp8-b200-engine099")
    );
    lap(&mut page, "hover");
    page.hover(".points th");
    lap(&mut page, "scroll to the table");
    page.click(".points th:nth-child(6)");
    assert_eq!(
        page.ask("document.querySelector('.points tbody tr').id"),
        "p49"
    );
    lap(&mut page, "sort");
    page.search("engine042");
    assert_eq!(page.shown("#shown"), ["50 of 5000 points"]);
    lap(&mut page, "filter");
    assert_eq!(page.shown(".points tbody tr").len(), 50);
    page.ask("search.value = ''");
    page.search("engine04");
    assert_eq!(page.shown(".points tbody tr").len(), 100);
    page.click(".more");
    assert_eq!(page.shown(".points tbody tr").len(), 500);
    assert_eq!(page.surprises, [Value::Null; 0]);
}
