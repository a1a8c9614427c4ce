//! The enums over all families. They only delegate.

/// Takes a line `Variant(Parameters) = "tag"` for each family. The tag names its learned data in a
/// model file.
macro_rules! registry {
    ($($variant:ident($family:ty) = $tag:literal,)*) => {
        /// A parsed spec: a family and its settings.
        #[derive(Clone, Copy, Debug, PartialEq)]
        pub enum Params {
            $($variant($family),)*
        }

        /// Parameters with everything that was tuned stated, and what was learned under them.
        #[derive(Clone, Debug)]
        #[expect(clippy::large_enum_variant, reason = "a model has only a few")]
        pub enum Fitted {
            $($variant($family, <$family as Family>::Learned),)*
        }

        #[derive(serde::Serialize, serde::Deserialize)]
        pub struct StoredFit {
            family: $crate::family::StoredSpec,
            state: StoredLearned,
        }

        #[derive(serde::Serialize, serde::Deserialize)]
        enum StoredLearned {
            $(#[serde(rename = $tag)] $variant(<$family as Family>::Stored),)*
        }

        impl Stored<Fitted> for StoredFit {
            fn store(live: &Fitted, sections: &mut Sections) -> Self {
                let state = match live {
                    $(Fitted::$variant(_, it) => StoredLearned::$variant(Stored::store(it, sections)),)*
                };
                Self { family: Stored::store(&live.params(), sections), state }
            }

            fn load(self, file: &Opened) -> Result<Fitted> {
                match (self.family.load(file)?, self.state) {
                    $((Params::$variant(params), StoredLearned::$variant(it)) => {
                        Ok(Fitted::$variant(params, Stored::load(it, file)?))
                    })*
                    _ => Err(Error::Damaged("what it learned does not belong to its spec".into())),
                }
            }
        }

        impl std::fmt::Display for Params {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                match self {
                    $(Self::$variant(it) => it.fmt(f),)*
                }
            }
        }

        impl Params {
            /// Every name that a spec may start with.
            pub fn names() -> Vec<&'static str> {
                [$(<$family>::NAMES),*].concat()
            }

            pub(crate) fn read(name: &str, keys: &mut $crate::family::Keys) -> Option<Result<Self>> {
                $(if <$family>::NAMES.contains(&name) {
                    return Some(<$family as Family>::read(name, keys).map(Self::$variant));
                })*
                None
            }

            pub(crate) fn file_defaults(name: &str, spec: &str) -> Vec<&'static str> {
                $(if <$family>::NAMES.contains(&name) {
                    return <$family>::file_defaults(name, spec);
                })*
                Vec::new()
            }

            pub fn compared(examples: &Examples) -> Vec<Self> {
                let mut all = Vec::new();
                $(all.extend(<$family>::compared(examples).into_iter().map(Self::$variant));)*
                all
            }

            pub fn properties(self) -> $crate::family::Properties {
                match self {
                    $(Self::$variant(it) => it.properties(),)*
                }
            }

            pub fn fit(self, examples: &Examples, context: FitContext) -> Result<Fitted> {
                self.check_task(examples.layout.classes)?;
                context.progress.check()?;
                match self {
                    $(Self::$variant(it) => {
                        it.fit(examples, context).map(|(it, learned)| Fitted::$variant(it, learned))
                    })*
                }
            }
        }

        impl Fitted {
            pub fn params(&self) -> Params {
                match self {
                    $(Self::$variant(it, _) => Params::$variant(*it),)*
                }
            }

            pub fn build(&self, training: TrainingInfo, progress: &dyn Monitor) -> Built {
                self.params().check_task(training.layout.classes)?;
                match self {
                    $(Self::$variant(it, learned) => it.build(learned, training, progress),)*
                }
            }

            pub fn inspect(&self, estimator: &dyn Estimator, names: &Names) -> Inspection {
                let mut found = Inspection { spec: self.params().to_string(), ..Default::default() };
                estimator.describe(names, &mut found);
                match self {
                    $(Self::$variant(_, it) => <$family>::describe(it, estimator, names, &mut found),)*
                }
                found
            }

            pub fn arrays(&self, estimator: &dyn Estimator, training: TrainingInfo, group: &str) -> Result<Arrays> {
                match self {
                    $(Self::$variant(it, learned) => it.arrays(learned, estimator, training, group),)*
                }
            }

            /// Replaces learned arrays by those of the same name.
            pub fn assign(&mut self, given: &Arrays) -> Result<()> {
                let refusal =
                    Error::unsupported(self.params(), "take assigned parameters", "it learns them from its rows");
                let learned: &mut dyn std::any::Any = match self {
                    $(Self::$variant(_, learned) => learned,)*
                };
                learned.downcast_mut::<Arrays>().map(|arrays| arrays.extend(given)).ok_or(refusal)
            }

            pub fn learn_more(&self, examples: &Examples, context: FitContext) -> Result<Self> {
                Ok(match self {
                    $(Self::$variant(it, learned) => {
                        Self::$variant(*it, it.learn_more(learned, examples, context)?)
                    })*
                })
            }

            pub fn add(&mut self, other: &Self, sign: f64) -> Result<()> {
                let is_added = match (&mut *self, other) {
                    $((Self::$variant(a, learned), Self::$variant(b, more)) => {
                        a == b && <$family>::add(learned, more, sign)?
                    })*
                    _ => false,
                };
                let reason = "the two were fitted with different settings or cut points";
                let refusal = || Error::unsupported(self.params(), "be merged", reason);
                is_added.then_some(()).ok_or_else(refusal)
            }

            pub fn renumber(&mut self, layout: &Layout, change: &Renumbering, classes: &[usize]) {
                match self {
                    $(Self::$variant(_, it) => <$family>::renumber(it, layout, change, classes),)*
                }
            }

            pub fn curves(&self) -> Option<&additive::Additive> {
                match self {
                    $(Self::$variant(_, learned) => <$family>::curves(learned),)*
                }
            }

            pub fn refit(
                &mut self,
                shared: &mut Option<additive::Additive>,
                rows: &Examples,
                context: FitContext,
            ) -> Result<()> {
                match self {
                    $(Self::$variant(it, learned) => it.refit(learned, shared, rows, context),)*
                }
            }
        }
    };
}

pub(crate) use registry;
