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
        page.wait_for("document.getElementById('view')?.hidden === false");
        page
    }

    fn wait_for(&mut self, condition: &str) {
        wait_until(condition, || self.ask(condition) == true);
    }

    fn reload(&mut self) {
        self.ask("window.isStale = true");
        self.call("Page.reload", json!({}));
        self.wait_for("!window.isStale && document.getElementById('view')?.hidden === false");
    }

    fn back(&mut self) {
        self.ask("new Promise(done => { addEventListener('popstate', () => done(), {once: true}); history.back(); })");
        self.draw();
    }

    fn press(&mut self, key: &str) {
        self.call(
            "Input.dispatchKeyEvent",
            json!({"type": "keyDown", "key": key}),
        );
        self.draw();
    }

    fn tap(&mut self, selector: &str) {
        let [x, y] = self.centre(selector);
        for (event, fingers) in [
            ("touchStart", json!([{"x": x, "y": y}])),
            ("touchEnd", json!([])),
        ] {
            self.call(
                "Input.dispatchTouchEvent",
                json!({"type": event, "touchPoints": fingers}),
            );
        }
        self.draw();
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

    fn centre(&mut self, selector: &str) -> [Value; 2] {
        let element = format!("document.querySelector({})", json!(selector));
        self.ask(&format!("{element}.scrollIntoView({{block: 'center'}})"));
        self.draw();
        let centre = self.ask(&format!("(box => [box.x + box.width / 2, box.y + box.height / 2])({element}.getBoundingClientRect())"));
        serde_json::from_value(centre).unwrap()
    }

    fn mouse(&mut self, selector: &str, events: &[&str]) {
        let centre = self.centre(selector);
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

    /// Types over what the control `name` holds.
    fn type_into(&mut self, name: &str, text: &str) {
        self.click(&format!("[name={name}]"));
        self.ask("document.activeElement.select()");
        self.call("Input.insertText", json!({"text": text}));
        self.draw();
    }

    /// The texts of the elements that are on display.
    fn shown(&mut self, selector: &str) -> Vec<String> {
        let all = format!("[...document.querySelectorAll({})]", json!(selector));
        let on_display = "it => it.checkVisibility()";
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

fn three_configs() -> Vec<Value> {
    let curves = [
        ("b200", "vllm", 4, 1.0),
        ("mi355x", "sglang", 8, 0.7),
        ("h100", "vllm", 2, 0.3),
    ];
    let mut rows = curves
        .map(|(gpu, engine, tp, scale)| curve(gpu, engine, tp, scale, 4))
        .concat();
    for row in &mut rows {
        row["p99_ttft"] = json!(row["conc"].as_f64().unwrap() / 4.0);
    }
    rows
}

#[test]
#[ignore = "needs INFERSWEEP_CHROMIUM"]
fn hover_filters_and_sorting_work_on_a_config_named_like_a_script() {
    let name = "</noscript></script><script>alert(1)</script><img src=x onerror=alert(2)>";
    let mut odd = curve("mi355x", "sglang", 8, 0.7, 4);
    odd.iter_mut()
        .for_each(|row| row["infersweep"] = json!({"config": name}));
    let others = [
        curve("b200", "vllm", 4, 1.0, 4),
        curve("b200", "vllm", 16, 0.5, 1),
    ];
    let (mut page, _dir) = page_of([odd, others.concat()].concat());

    let tip = page.hover("[data-p='2']");
    assert!(
        tip.starts_with(name) && tip.contains("TP8 at conc 9"),
        "{tip}"
    );
    assert_eq!(page.hover("h1"), "");
    assert_eq!(
        page.ask("[document.scripts.length, document.images.length]"),
        json!([2, 0])
    );

    let throughputs = "#points td:nth-child(5)";
    page.click("#points th:nth-child(5) button");
    let rising = [
        "53.0", "148", "424", "514", "972", "1,455", "1,470", "2,778", "4,157",
    ];
    assert_eq!(page.shown(throughputs), rising);
    page.click("#points th:nth-child(5) button");
    assert_eq!(page.shown(throughputs)[0], "4,157");

    page.click("[data-key='frontier only']");
    assert_eq!(page.shown(throughputs).len(), 8);
    page.click("#legend li:nth-child(2) button");
    assert_eq!(page.shown(throughputs), ["4,157", "2,778", "1,470", "424"]);
    page.click("#legend li:nth-child(2) button");
    page.type_into("search", "ALERT");
    assert_eq!(page.shown("#legend li"), [name]);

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

#[test]
#[ignore = "needs INFERSWEEP_CHROMIUM"]
fn filters_change_the_best_table_the_axes_and_the_evals_and_survive_a_reload_and_back() {
    let eval = |gpu| json!({"task": "gsm8k", "hw": gpu, "model_prefix": "model", "score": 0.95});
    let (mut page, _dir) = page_of([three_configs(), vec![eval("b200"), eval("h100")]].concat());
    let view = |page: &mut Page| {
        let pressed = "#facets [aria-pressed=true]";
        [
            "#best td:nth-child(2)",
            "#plots text.end",
            "#evals td:first-child",
            pressed,
        ]
        .map(|it| page.shown(it))
    };
    let whole = view(&mut page);
    assert!(whole[0].iter().all(|best| best.contains("b200")) && whole[2].len() == 2);

    page.click("[data-key='gpu h100']");
    let one = view(&mut page);
    assert!(one[0].iter().all(|best| best.contains("h100")), "{one:?}");
    assert!(one[1] != whole[1] && one[2].len() == 1);
    page.click("[data-key='gpu mi355x']");
    page.type_into("slo", "p99_ttft=1s");
    let two = view(&mut page);
    assert_eq!(two[3], ["h100", "mi355x"]);

    page.reload();
    assert_eq!(view(&mut page), two);
    assert_eq!(page.ask("controls.slo.value"), "p99_ttft=1s");
    page.back();
    assert_eq!(page.ask("controls.slo.value"), "");
    page.back();
    assert_eq!(view(&mut page), one);
    assert_eq!(page.surprises, [Value::Null; 0]);
}

#[test]
#[ignore = "needs INFERSWEEP_CHROMIUM"]
fn a_typed_slo_gets_the_answer_of_the_command() {
    let (mut page, dir) = page_of(three_configs());
    page.type_into("rps", "7");
    for slo in [
        "p99_ttft=2250ms",
        "median_intvty=150",
        "P99-TTFT=1,median_e2el=7s",
        "median_intvty=500",
    ] {
        let args = [
            "report",
            ".",
            "--format",
            "json",
            "--target-rps",
            "7",
            "--slo",
            slo,
        ];
        let found: Value = serde_json::from_str(&run(dir.path(), &args).exits(0).stdout).unwrap();
        let best = &found["best"][0];
        page.type_into("slo", slo);
        let named = page.ask("Number(document.querySelector('#answer a').dataset.point)");
        let answer = page.shown("#answer").concat();
        if best["point"].is_null() {
            assert!(
                named == best["nearest"] && answer.starts_with("Nothing measured meets"),
                "{answer}"
            );
        } else {
            let gpus = format!("replicas, {} GPUs", best["gpus"]);
            assert!(
                named == best["point"] && answer.contains(&gpus),
                "{slo}: {answer}"
            );
        }
    }
    page.type_into("slo", "median_tpot=40");
    assert!(page.shown("#mistake")[0].contains("needs a unit"));
    page.type_into("slo", "p99_tfft=2s");
    assert!(
        page.shown("#mistake")[0].contains("no “p99_tfft”") && page.shown("#answer").is_empty()
    );
    assert_eq!(page.surprises, [Value::Null; 0]);
}

#[test]
#[ignore = "needs INFERSWEEP_CHROMIUM"]
fn the_keyboard_and_a_tap_open_a_point_with_its_time_series() {
    let mut rows = three_configs();
    for row in &mut rows {
        let diagnosis = json!({"bottleneck": "queue", "evidence": "most requests wait", "advice": "raise the limit"});
        let series = json!({"step_s": 1.0, "waiting": [3, 9, 10]});
        row["infersweep"] = json!({"telemetry": {"series": series, "diagnosis": diagnosis}});
    }
    let (mut page, _dir) = page_of(rows);
    page.ask("document.querySelector('#plots svg').focus()");
    for key in ["ArrowRight", "ArrowRight"] {
        page.press(key);
    }
    assert!(page.shown("#tip")[0].contains("TP4 at conc 4"));
    page.press("Enter");
    assert_eq!(page.shown("#opened figcaption"), ["Requests waiting"]);
    assert!(page.shown("#opened .answer")[0].contains("most requests wait"));
    page.press("Escape");
    assert_eq!(
        page.ask("[opened.hidden, document.activeElement.tagName]"),
        json!([true, "svg"])
    );

    let phone = json!({"width": 390, "height": 800, "deviceScaleFactor": 1, "mobile": true});
    page.call("Emulation.setDeviceMetricsOverride", phone);
    page.call(
        "Emulation.setTouchEmulationEnabled",
        json!({"enabled": true}),
    );
    page.reload();
    page.tap("[data-p='3']");
    page.wait_for("!opened.hidden");
    assert!(page.shown("#opened h3")[0].ends_with("TP4 at conc 16"));
    let text_height =
        page.ask("document.querySelector('#plots text').getBoundingClientRect().height");
    assert!(text_height.as_f64().unwrap() >= 12.0);
    assert_eq!(page.ask("document.documentElement.scrollWidth"), 390);
    assert_eq!(page.surprises, [Value::Null; 0]);
}

/// With `--nocapture` it prints what each step cost.
#[test]
#[ignore = "needs INFERSWEEP_CHROMIUM"]
fn five_thousand_points_on_one_plot_still_work() {
    let config = |number: u32| {
        let scale = 1.0 + f64::from(number) / 100.0;
        curve("b200", &format!("engine{number:03}"), 4, scale, 50)
    };
    let (mut page, _dir) = page_of((0..100).flat_map(config).collect());
    let mut spent = 0.0;
    let mut lap = |page: &mut Page, step: &str| {
        page.draw();
        let before = std::mem::replace(&mut spent, page.cpu_seconds());
        eprintln!("{step}: {:.2} s of CPU", spent - before);
    };
    lap(&mut page, "load");
    assert_eq!(page.shown("#others summary"), ["92 other configs, in grey"]);
    assert!(
        page.hover("[data-p='4999']")
            .starts_with("model-fp8-b200-engine099")
    );
    lap(&mut page, "hover");
    page.click("#points th:nth-child(6) button");
    assert_eq!(
        page.ask("document.querySelector('#points tbody a').dataset.point"),
        "49"
    );
    lap(&mut page, "sort");
    page.type_into("search", "engine04");
    lap(&mut page, "filter");
    assert_eq!(page.shown("#points tbody tr").len(), 50);
    page.click("[data-key='Next points']");
    lap(&mut page, "next rows");
    assert!(page.shown("#points .pager")[0].contains("51 to 100 of 500"));
    page.type_into("search", "engine05");
    assert!(page.shown("#points .pager")[0].contains("1 to 50 of 500"));
    assert_eq!(page.surprises, [Value::Null; 0]);
}
